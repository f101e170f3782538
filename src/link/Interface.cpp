#include "link/Interface.h"
#include "link/Cpus.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/IR/IRBuilder.h"
#include "llvm/Support/FormatVariadic.h"

namespace tw {
namespace {

struct Parameter {
  /// The element, as MLIR spells it.
  std::string element, name;
  bool isPointer, isConstant;
};

std::string identifier(StringRef text) {
  std::string name = text.empty() || llvm::isDigit(text.front()) ? "_" : "";
  for (char letter : text)
    name += llvm::isAlnum(letter) ? letter : '_';
  return name;
}

std::string functionName(const Interface &interface) {
  return identifier(interface.name + "_" + interface.signature.entry);
}

/// Keeps out of the way of an entry that is itself called `role`.
std::string serviceName(const Interface &interface, StringRef role) {
  std::string name = identifier(interface.name + "_" + role.str());
  if (name != functionName(interface))
    return name;
  return name + (role == "last_error" ? "_message" : "_");
}

bool isDynamic(const ValueType &type) {
  return llvm::is_contained(type.shape, ValueType::dynamic);
}

std::vector<Parameter> parametersOf(const Signature &signature,
                                    bool forShapes) {
  std::vector<Parameter> parameters;
  for (auto [number, type] : llvm::enumerate(signature.arguments)) {
    std::string name = "arg" + std::to_string(number);
    parameters.push_back({type.element, name,
                          type.kind != ValueType::Kind::Scalar,
                          forShapes || type.kind == ValueType::Kind::Tensor});
    for (auto [dimension, extent] : llvm::enumerate(type.shape))
      if (extent == ValueType::dynamic)
        parameters.push_back(
            {"i64", name + "_dim" + std::to_string(dimension), false, false});
  }
  for (auto [number, type] : llvm::enumerate(signature.results)) {
    std::string name = "result" + std::to_string(number);
    if (!forShapes)
      parameters.push_back({type.element, name, true, false});
    else if (isDynamic(type))
      parameters.push_back({"i64", name + "_shape", true, false});
  }
  return parameters;
}

unsigned bitsOf(StringRef element) {
  unsigned bits = 64;
  llvm::to_integer(element.drop_while(llvm::isAlpha), bits);
  return std::max(bits, 8u);
}

/// C has no portable 16-bit floats, so they travel as their bits.
std::string cTypeOf(StringRef element) {
  if (element == "f32" || element == "f64")
    return element == "f32" ? "float" : "double";
  bool isUnsigned =
      element == "i1" || element.starts_with("u") || element.ends_with("f16");
  return (isUnsigned ? "uint" : "int") + std::to_string(bitsOf(element)) + "_t";
}

llvm::Type *llvmTypeOf(llvm::IRBuilder<> &builder, const Parameter &parameter) {
  if (parameter.isPointer)
    return builder.getPtrTy();
  if (parameter.element == "f32" || parameter.element == "f64")
    return parameter.element == "f32" ? builder.getFloatTy()
                                      : builder.getDoubleTy();
  return builder.getIntNTy(bitsOf(parameter.element));
}

llvm::Function *declare(llvm::Module &module, const Twine &name,
                        llvm::Type *result, ArrayRef<llvm::Type *> parameters,
                        bool isPublic) {
  auto *function =
      llvm::Function::Create(llvm::FunctionType::get(result, parameters, false),
                             llvm::GlobalValue::ExternalLinkage, name, module);
  function->setDoesNotThrow();
  if (!isPublic)
    function->setVisibility(llvm::GlobalValue::HiddenVisibility);
  return function;
}

void addPackingFunction(llvm::Module &module, const Twine &name,
                        ArrayRef<Parameter> parameters, StringRef callee) {
  llvm::IRBuilder<> builder(module.getContext());
  auto types = llvm::map_to_vector(
      parameters, [&](const Parameter &p) { return llvmTypeOf(builder, p); });
  llvm::Function *function =
      declare(module, name, builder.getInt32Ty(), types, /*isPublic=*/true);
  builder.SetInsertPoint(
      llvm::BasicBlock::Create(module.getContext(), "", function));
  llvm::Value *slots = builder.CreateAlloca(
      builder.getInt64Ty(), builder.getInt32(parameters.size() + 1));
  for (llvm::Argument &argument : function->args())
    builder.CreateStore(&argument,
                        builder.CreateConstGEP1_32(builder.getInt64Ty(), slots,
                                                   argument.getArgNo()));
  builder.CreateRet(
      builder.CreateCall(declare(module, callee, builder.getInt32Ty(),
                                 builder.getPtrTy(), /*isPublic=*/false),
                         slots));
}

void addForwarder(llvm::Module &module, const Twine &name, StringRef callee,
                  llvm::Type *result, ArrayRef<llvm::Type *> parameters) {
  llvm::Function *function =
      declare(module, name, result, parameters, /*isPublic=*/true);
  llvm::IRBuilder<> builder(
      llvm::BasicBlock::Create(module.getContext(), "", function));
  SmallVector<llvm::Value *> arguments(
      llvm::make_pointer_range(function->args()));
  llvm::Value *call = builder.CreateCall(
      declare(module, callee, result, parameters, /*isPublic=*/false),
      arguments);
  builder.CreateRet(result->isVoidTy() ? nullptr : call);
}

llvm::GlobalVariable *declareConstant(llvm::Module &module, StringRef name,
                                      llvm::Type *type) {
  llvm::GlobalVariable *global = module.getOrInsertGlobal(name, type);
  global->setConstant(true);
  global->setVisibility(llvm::GlobalValue::HiddenVisibility);
  return global;
}

void define(llvm::Module &module, StringRef name, llvm::Constant *value) {
  declareConstant(module, name, value->getType())->setInitializer(value);
}

void addPublicFunctions(llvm::Module &module, const Interface &interface) {
  llvm::IRBuilder<> builder(module.getContext());
  llvm::Type *pointer = builder.getPtrTy(), *integer = builder.getInt32Ty(),
             *nothing = builder.getVoidTy();
  std::string name = functionName(interface);
  addPackingFunction(module, name, parametersOf(interface.signature, false),
                     "twCall");
  if (llvm::any_of(interface.signature.results, isDynamic))
    addPackingFunction(module, name + "_shapes",
                       parametersOf(interface.signature, true), "twCallShapes");
  addForwarder(module, serviceName(interface, "last_error"), "twLastError",
               pointer, {});
  addForwarder(module, serviceName(interface, "set_threads"), "twSetThreads",
               nothing, integer);
  addForwarder(module, serviceName(interface, "set_pool"), "twSetPool", nothing,
               {integer, pointer, pointer});
  addForwarder(module, serviceName(interface, "set_allocator"),
               "twSetAllocator", nothing, {pointer, pointer, pointer});
  define(module, "twDefaultThreads",
         builder.getInt32(interface.defaultThreads));
}

/// A `TwVersion`.
void addVersion(llvm::Module &module, const Interface &interface,
                const Target &target) {
  llvm::IRBuilder<> builder(module.getContext());
  auto function = [&](StringRef name) {
    return declare(module, name, builder.getVoidTy(), builder.getPtrTy(),
                   /*isPublic=*/false);
  };
  llvm::Constant *next = llvm::ConstantPointerNull::get(builder.getPtrTy());
  if (unsigned number = interface.version + 1; number < interface.versions)
    next = declareConstant(module, versionedName("twVersion", number),
                           builder.getInt8Ty());
  Extensions extensions = requiredExtensions(target);
  define(module, "twVersion",
         llvm::ConstantStruct::getAnon(
             {function("twEntry"), function("twShapes"),
              llvm::ConstantDataArray::get(module.getContext(), extensions),
              next}));
}

std::string declareServices(const Interface &interface) {
  return llvm::formatv(
      R"(
/* Why this thread's last call failed. */
const char *{0}(void);

/* The threads that each call uses. 0 restores the default. */
void {1}(int count);

/* Lends the library a pool in place of its own. `run` must call
   `work(argument, index)` once for each index below `count`, which is at most
   `threads`, in any order and on any threads, and return when all have
   returned. A null `run` ends the loan. No call may be under way. */
void {2}(int threads,
    void (*run)(void *context, void (*work)(void *argument, int index),
                void *argument, int count),
    void *context);

/* Lends the library an allocator, which any thread may call and which returns
   null when it fails. Memory is kept between calls, and released by the next
   use of this function. Nulls end the loan. No call may be under way. */
void {3}(
    void *(*allocate)(void *context, size_t bytes, size_t alignment),
    void (*release)(void *context, void *memory), void *context);
)",
      serviceName(interface, "last_error"),
      serviceName(interface, "set_threads"), serviceName(interface, "set_pool"),
      serviceName(interface, "set_allocator"));
}

/// A name in quotes, with nothing that could end a comment or start a trigraph.
std::string quoted(StringRef name) {
  std::string text = "\"";
  for (unsigned char letter : name) {
    bool couldEnd =
        letter == '*' || letter == '?' || letter == '\\' || letter == '"';
    if (llvm::isPrint(letter) && !couldEnd)
      text += letter;
    else
      text += "\\x" + llvm::utohexstr(letter, /*LowerCase=*/true, /*Width=*/2);
  }
  return text + '"';
}

std::string describe(const ValueType &type) {
  std::string text = type.name.empty() ? "" : quoted(type.name) + ", ";
  for (int64_t extent : type.shape)
    text += (extent == ValueType::dynamic ? "?" : std::to_string(extent)) + "x";
  text += type.element;
  for (auto [dimension, name] : llvm::enumerate(type.extentNames))
    if (!name.empty())
      text += ", dim" + std::to_string(dimension) + " is " + quoted(name);
  return text +
         (type.kind == ValueType::Kind::Buffer ? ", read and written" : "");
}

std::string prototype(const Twine &name, ArrayRef<Parameter> parameters) {
  SmallVector<std::string> declared;
  for (const Parameter &p : parameters)
    declared.push_back((p.isPointer && p.isConstant ? "const " : "") +
                       cTypeOf(p.element) + (p.isPointer ? " *" : " ") +
                       p.name);
  return ("int " + name + "(" +
          (declared.empty() ? "void" : llvm::join(declared, ", ")) + ");\n")
      .str();
}

} // namespace

std::string versionedName(StringRef symbol, unsigned version) {
  return symbol.str() + (version ? ".cpu" + std::to_string(version) : "");
}

Unit makeExports(const Interface &interface, const Target &target) {
  Unit unit;
  unit.module = std::make_unique<llvm::Module>("exports", *unit.context);
  addVersion(*unit.module, interface, target);
  if (interface.version == 0)
    addPublicFunctions(*unit.module, interface);
  for (llvm::Function &function : *unit.module) {
    if (function.isDeclaration())
      continue;
    function.addFnAttr("target-cpu", target.isX86 ? "x86-64" : "generic");
    function.addFnAttr("target-features", "");
  }
  return unit;
}

std::string makeHeader(const Interface &interface, const Report &report) {
  const Signature &signature = interface.signature;
  std::string name = functionName(interface), text;
  llvm::raw_string_ostream out(text);
  std::string macro = StringRef(name).upper();
  out << "/* Generated by Tilewright " TILEWRIGHT_VERSION " for "
      << llvm::join(llvm::map_range(llvm::split(report.cpu, ','), identifier),
                    ", ")
      << ". */\n"
      << "#ifndef TILEWRIGHT_" << macro << "_H\n#define TILEWRIGHT_" << macro
      << "_H\n\n"
      << "#include <stddef.h>\n#include <stdint.h>\n\n"
      << "#ifdef __cplusplus\nextern \"C\" {\n#endif\n\n"
      << "/* What one call keeps between its kernels, besides values of "
         "dynamic size. */\n"
      << "#define " << macro << "_ARENA_BYTES " << report.arenaBytes << "\n\n"
      << "/* Returns 0 on success. Buffers are dense and row-major, and the "
         "caller\n"
         "   allocates the results. Buffers must not overlap unless both are "
         "only read.\n";
  for (auto [number, type] : llvm::enumerate(signature.arguments))
    out << "     arg" << number << ": " << describe(type) << "\n";
  for (auto [number, type] : llvm::enumerate(signature.results))
    out << "     result" << number << ": " << describe(type) << "\n";
  out << "*/\n" << prototype(name, parametersOf(signature, false));
  if (llvm::any_of(signature.results, isDynamic))
    out << "\n/* Writes all the extents of each result that has a dynamic one. "
           "*/\n"
        << prototype(name + "_shapes", parametersOf(signature, true));
  out << declareServices(interface)
      << "\n#ifdef __cplusplus\n}\n#endif\n\n#endif\n";
  return text;
}

} // namespace tw
