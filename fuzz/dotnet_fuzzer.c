// The first byte says whether the rest is a .NET process's stream of events, a portable PDB, or an
// assembly that may hold one.
#include "fuzz.h"
#include "runtimes/dotnet/methods.h"
#include "runtimes/dotnet/names.h"

static int open_nothing(struct vm_files *files, const char *path)
{
    (void)files, (void)path;
    return -1;
}

static void read_events(struct span bytes, size_t first_size)
{
    CLEANUP(methods_deinit)
    struct methods methods = {.assemblies.files = &(struct vm_files){.open = open_nothing}};
    CLEANUP(nettrace_deinit) struct nettrace stream = {0};
    struct cursor rest = cursor_over(bytes);
    struct span first = {bytes.data, MIN(first_size, bytes.size)};
    cursor_skip(&rest, nettrace_take(&stream, first, methods_take_event, &methods));
    REQUIRE(!rest.failed);
    nettrace_take(&stream, cursor_rest(&rest), methods_take_event, &methods);
    for (size_t i = 0; i < methods.all.count; i++) {
        struct jit_description description;
        methods_describe(&methods, i, false, &description);
        struct code_name name = {0};
        dotnet_parse_name(description.name, &name);
        buffer_deinit(&name.function);
    }
}

static void read_pdb(struct span bytes)
{
    struct portable_pdb pdb;
    for (uint32_t token = 0; token < 4 && portable_pdb_init(&pdb, bytes); token++) {
        sequence_points points = {0};
        portable_pdb_read_points(&pdb, token, &points);
        vec_each (point, &points)
            REQUIRE(point == points.items || point[-1].offset <= point->offset);
        AUTO_BUFFER path = {0};
        portable_pdb_append_path(&pdb, token, &path);
        vec_deinit(&points);
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct cursor input = cursor_over((struct span){(const char *)data, size});
    uint8_t choice = cursor_u8(&input);
    AUTO_BUFFER embedded = {0};
    if (choice > 1)
        read_events(cursor_rest(&input), choice);
    else if (choice == 0)
        read_pdb(cursor_rest(&input));
    else if (portable_pdb_extract(cursor_rest(&input), &embedded))
        read_pdb(buffer_span(&embedded));
    return 0;
}
