#include "views/short_paths.h"

struct span path_in_package(runtime_set runtimes, struct span path)
{
    struct span rest = path;
    each_runtime (runtime, runtimes) {
        const char *const *folder = runtime->vocabulary.package_folders;
        while (folder && *folder && rest.size) {
            const char *found = memmem(rest.data, rest.size, *folder, strlen(*folder));
            if (!found) {
                folder++;
                continue;
            }
            found += strlen(*folder);
            rest = (struct span){found, (size_t)(path.data + path.size - found)};
        }
    }
    return rest.size < path.size ? rest : span_of("");
}

struct source_file {
    struct span path;
    string_id id;
};

typedef VEC(struct source_file) source_file_list;

static size_t common_end(struct span a, struct span b)
{
    size_t size = 0;
    while (size < MIN(a.size, b.size) && a.data[a.size - size - 1] == b.data[b.size - size - 1])
        size++;
    return size;
}

static int by_reversed_path(const void *left, const void *right)
{
    struct span a = ((const struct source_file *)left)->path;
    struct span b = ((const struct source_file *)right)->path;
    size_t size = common_end(a, b);
    return size == MIN(a.size, b.size)
               ? COMPARE(a.size, b.size)
               : COMPARE(a.data[a.size - size - 1], b.data[b.size - size - 1]);
}

static void add_file(source_file_list *files, bool *is_added, const struct profile *profile,
                     string_id id)
{
    if (id && !is_added[id])
        vec_push(files, (struct source_file){profile_text(profile, id), id});
    is_added[id] = true;
}

void short_paths_measure(struct map *sizes, const struct profile *profile, runtime_set runtimes)
{
    source_file_list files = {0};
    AUTO_FREE bool *is_added = memory_zeroed(interner_limit(&profile->strings), sizeof *is_added);
    profile_each (function, &profile->functions)
        add_file(&files, is_added, profile, function->file);
    profile_each (location, &profile->locations)
        add_file(&files, is_added, profile, location->file);
    // The path that ends most like another is then next to it.
    vec_sort(&files, by_reversed_path);
    vec_each (file, &files) {
        struct span path = file->path;
        size_t before = file > files.items ? common_end(path, file[-1].path) : 0;
        size_t after = file < vec_last(&files) ? common_end(path, file[1].path) : 0;
        size_t size = MAX(MAX(before, after), path_in_package(runtimes, path).size);
        while (size < path.size && path.data[path.size - size - 1] != '/')
            size++;
        map_set(sizes, file->id, size);
    }
    vec_deinit(&files);
}
