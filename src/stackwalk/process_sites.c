#include "stackwalk/process_sites.h"

void process_sites_clear(struct process_sites *sites)
{
    site_table_deinit(&sites->table);
    map_each (page, &sites->kept_pages)
        free(page->pointer);
    map_deinit(&sites->kept_pages);
    map_deinit(&sites->cold_functions);
    sites->listed_bytes = 0;
    map_deinit(&sites->vm_codes);
    map_deinit(&sites->evaluator_pieces);
    map_deinit(&sites->vm_frames);
    map_deinit(&sites->compiled_use_numbers);
    vec_deinit(&sites->compiled_uses);
}
