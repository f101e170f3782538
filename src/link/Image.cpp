#include "link/Image.h"
#include "target/Target.h"
#include "llvm/Object/ELF.h"

namespace tw {

llvm::Expected<std::string> Image::fileHead() const {
  using Elf = llvm::object::ELF64LEFile;
  std::string head = code;
  if (weights.view.empty())
    return head;
  llvm::Expected<Elf> file = Elf::create(head);
  if (!file)
    return file.takeError();

  // The section and its segment are pointed at the end of the file.
  uint64_t start = llvm::alignTo(head.size(), Target::cacheLineBytes);
  for (const Elf::Elf_Shdr &section : cantFail(file->sections())) {
    if (cantFail(file->getSectionName(section)) != weightsSection)
      continue;
    for (const Elf::Elf_Phdr &found : cantFail(file->program_headers())) {
      if (found.p_type != llvm::ELF::PT_LOAD ||
          found.p_vaddr != section.sh_addr)
        continue;
      auto &segment = const_cast<Elf::Elf_Phdr &>(found);
      start = llvm::alignTo(start, uint64_t(segment.p_align),
                            uint64_t(segment.p_vaddr));
      segment.p_offset = start;
      segment.p_filesz = weights.view.size();
      segment.p_memsz = weights.view.size();
    }
    const_cast<Elf::Elf_Shdr &>(section).sh_offset = start;
    const_cast<Elf::Elf_Shdr &>(section).sh_size = weights.view.size();
  }
  head.resize(start);
  return head;
}

} // namespace tw
