#include "link/Interface.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/IR/IRBuilder.h"
#include "llvm/MC/MCSubtargetInfo.h"
#include "llvm/Target/TargetMachine.h"
#include "llvm/TargetParser/X86TargetParser.h"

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

/// Keeps out of the way of an entry that is itself called `last_error`.
std::string errorFunctionName(const Interface &interface) {
  std::string name = identifier(interface.name + "_last_error");
  return name == functionName(interface) ? name + "_message" : name;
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

/// Of the extensions that LLVM emits of its own accord, those the target has.
std::array<uint32_t, 4> requiredFeatures(const Target &target) {
  if (!target.isX86)
    return {};
  std::unique_ptr<llvm::TargetMachine> machine = target.createMachine();
  SmallVector<StringRef> required;
  for (StringRef feature :
       {"sse3",        "ssse3",      "sse4.1",       "sse4.2",
        "sse4a",       "popcnt",     "avx",          "avx2",
        "fma",         "fma4",       "xop",          "f16c",
        "bmi",         "bmi2",       "lzcnt",        "movbe",
        "gfni",        "avxvnni",    "avx512f",      "avx512vl",
        "avx512bw",    "avx512dq",   "avx512cd",     "avx512vbmi",
        "avx512vbmi2", "avx512vnni", "avx512bitalg", "avx512vpopcntdq",
        "avx512ifma",  "avx512bf16", "avx512fp16"})
    if (machine->getMCSubtargetInfo()->checkFeatures(("+" + feature).str()))
      required.push_back(feature);
  return llvm::X86::getCpuSupportsMask(required);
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

Unit makeExports(const Interface &interface, const Target &target) {
  Unit unit;
  unit.module = std::make_unique<llvm::Module>("exports", *unit.context);
  llvm::Module &module = *unit.module;
  llvm::IRBuilder<> builder(*unit.context);
  std::string name = functionName(interface);
  addPackingFunction(module, name, parametersOf(interface.signature, false),
                     "twCall");
  if (llvm::any_of(interface.signature.results, isDynamic))
    addPackingFunction(module, name + "_shapes",
                       parametersOf(interface.signature, true), "twCallShapes");
  llvm::Function *lastError = declare(module, errorFunctionName(interface),
                                      builder.getPtrTy(), {}, true);
  builder.SetInsertPoint(
      llvm::BasicBlock::Create(*unit.context, "", lastError));
  builder.CreateRet(builder.CreateCall(
      declare(module, "twLastError", builder.getPtrTy(), {}, false)));
  for (llvm::Function &function : module) {
    function.addFnAttr("target-cpu", target.isX86 ? "x86-64" : "generic");
    function.addFnAttr("target-features", "");
  }

  auto define = [&](StringRef symbol, llvm::Constant *value) {
    auto *global = cast<llvm::GlobalVariable>(
        module.getOrInsertGlobal(symbol, value->getType()));
    global->setInitializer(value);
    global->setConstant(true);
    global->setAlignment(llvm::Align(16));
    global->setVisibility(llvm::GlobalValue::HiddenVisibility);
  };
  define("twDefaultThreads", builder.getInt32(interface.defaultThreads));
  std::array<uint32_t, 4> features = requiredFeatures(target);
  define("twRequiredFeatures",
         llvm::ConstantDataArray::get(*unit.context, features));
  return unit;
}

std::string makeHeader(const Interface &interface, const Report &report) {
  const Signature &signature = interface.signature;
  std::string name = functionName(interface), text;
  llvm::raw_string_ostream out(text);
  std::string macro = StringRef(name).upper();
  out << "/* Generated by Tilewright " TILEWRIGHT_VERSION " for "
      << identifier(report.cpu) << ". */\n"
      << "#ifndef TILEWRIGHT_" << macro << "_H\n#define TILEWRIGHT_" << macro
      << "_H\n\n"
      << "#include <stdint.h>\n\n#ifdef __cplusplus\nextern \"C\" {\n#endif\n\n"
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
  out << "\n/* Why this thread's last call failed. */\nconst char *"
      << errorFunctionName(interface)
      << "(void);\n\n#ifdef __cplusplus\n}\n#endif\n\n#endif\n";
  return text;
}

} // namespace tw
