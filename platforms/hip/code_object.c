/* Reads an AMD code object, which is an ELF shared object, to find the kernels in it. The input
 * comes straight from the compiler. */
#include "platforms/hip/module.h"

#include <elf.h>
#include <string.h>

/* hipcc wraps the code object in an offload bundle, and may put that in a shared object for the
 * host. */
GBytes *hip_unwrap(GBytes *output)
{
    /* A 64-bit, little-endian ELF file for AMD HSA. */
    static const char START[] = ELFMAG "\2\1\1\x40";
    size_t size = 0;
    const char *bytes = g_bytes_get_data(output, &size);
    const char *start = memmem(bytes, size, START, strlen(START));
    size_t left = start ? size - (size_t)(start - bytes) : 0;
    Elf64_Ehdr header;
    if (left < sizeof header)
        return NULL;
    memcpy(&header, start, sizeof header);
    size_t length = header.e_shoff + header.e_shnum * sizeof(Elf64_Shdr);
    return header.e_type == ET_DYN && length <= left ? g_bytes_new(start, length) : NULL;
}

typedef struct {
    const Elf64_Sym *symbols;
    const Elf64_Rela *relocations;
    size_t symbol_count, relocation_count;
    const char *names;
} Tables;

static Tables read_tables(GBytes *image)
{
    const char *bytes = g_bytes_get_data(image, NULL);
    Tables tables = {0};
    if (g_bytes_get_size(image) < sizeof(Elf64_Ehdr) || memcmp(bytes, ELFMAG, SELFMAG) != 0)
        return tables;
    const Elf64_Ehdr *header = (const void *)bytes;
    const Elf64_Shdr *sections = (const void *)(bytes + header->e_shoff);
    for (const Elf64_Shdr *section = sections; section < sections + header->e_shnum; section++) {
        if (section->sh_type == SHT_DYNSYM) {
            tables.symbols = (const void *)(bytes + section->sh_offset);
            tables.symbol_count = section->sh_size / sizeof(Elf64_Sym);
            tables.names = bytes + sections[section->sh_link].sh_offset;
        } else if (section->sh_type == SHT_RELA && section->sh_flags & SHF_ALLOC) {
            tables.relocations = (const void *)(bytes + section->sh_offset);
            tables.relocation_count = section->sh_size / sizeof(Elf64_Rela);
        }
    }
    return tables;
}

static const Elf64_Sym *find_symbol(const Tables *tables, const char *name)
{
    for (size_t i = 0; i < tables->symbol_count; i++)
        if (g_str_equal(tables->names + tables->symbols[i].st_name, name))
            return &tables->symbols[i];
    return NULL;
}

/* Returns the address that the loader will store in a pointer variable, or 0. */
static uint64_t follow(const Tables *tables, const Elf64_Sym *pointer)
{
    for (size_t i = 0; pointer && i < tables->relocation_count; i++) {
        const Elf64_Rela *relocation = &tables->relocations[i];
        if (relocation->r_offset == pointer->st_value)
            return tables->symbols[ELF64_R_SYM(relocation->r_info)].st_value +
                   (uint64_t)relocation->r_addend;
    }
    return 0;
}

/* A function is a kernel if it has a descriptor, NAME.kd. */
char *hip_find_kernel(const char *variable, GBytes *image, const char *assembly)
{
    Tables tables = read_tables(image);
    if (!tables.symbols)
        return NULL;
    uint64_t address = follow(&tables, find_symbol(&tables, variable));
    for (size_t i = 0; address && i < tables.symbol_count; i++) {
        const char *name = tables.names + tables.symbols[i].st_name;
        g_autofree char *descriptor = g_strconcat(name, ".kd", NULL);
        if (tables.symbols[i].st_value == address && find_symbol(&tables, descriptor))
            return g_strdup(name);
    }
    return NULL;
}
