// Reads the dynamic section of a loaded file.
#pragma once

#include <link.h>
#include <stdint.h>

// 0 if the file has none.
static inline uintptr_t dynamic_entry(const struct dl_phdr_info *file, Elf64_Sxword tag)
{
    for (const Elf64_Phdr *part = file->dlpi_phdr; part < file->dlpi_phdr + file->dlpi_phnum;
         part++) {
        const Elf64_Dyn *entry = (const void *)(file->dlpi_addr + part->p_vaddr);
        for (; part->p_type == PT_DYNAMIC && entry->d_tag != DT_NULL; entry++) {
            if (entry->d_tag == tag)
                return entry->d_un.d_val;
        }
    }
    return 0;
}

// Some loaders have added the file's address already.
static inline const void *dynamic_table(const struct dl_phdr_info *file, Elf64_Sxword tag)
{
    uintptr_t address = dynamic_entry(file, tag);
    return (const void *)(address && address < file->dlpi_addr ? file->dlpi_addr + address
                                                               : address);
}
