#include "symbols/demangle.h"

#include <errno.h>
#include <libiberty/demangle.h>

static size_t offset_of(struct span text, const char *part)
{
    const char *found = text.size ? memmem(text.data, text.size, part, strlen(part)) : NULL;
    return found && found != text.data ? (size_t)(found - text.data) : text.size;
}

static struct span take_clone_suffix(struct span *symbol)
{
    static const char *const markers[] = {".cold",       ".isra.",     ".part.",     ".llvm.",
                                          ".constprop.", ".lto_priv.", ".localalias"};
    size_t start = symbol->size;
    for (size_t i = 0; i < ARRAY_LENGTH(markers); i++) {
        size_t offset = offset_of(*symbol, markers[i]);
        size_t end = offset + strlen(markers[i]);
        // A number or another suffix follows. Go has functions such as `cache.coldStart`.
        bool ends_word = end >= symbol->size || strchr(".0123456789", symbol->data[end]);
        if (ends_word)
            start = MIN(start, offset);
    }
    struct span suffix = {symbol->data + start, symbol->size - start};
    span_take_prefix(&suffix, ".");
    symbol->size = start;
    return suffix;
}

// numba puts its compiler's settings in such tags, and they can be most of a name.
static void remove_abi_tags(char *name)
{
    for (char *tag, *end; (tag = strstr(name, "[abi:")) && (end = strchr(tag, ']')); name = tag)
        memmove(tag, end + 1, strlen(end + 1) + 1);
}

struct span demangle_symbol(struct span symbol, struct buffer *name)
{
    size_t at = offset_of(symbol, "@");
    bool is_stub = span_is((struct span){symbol.data + at, symbol.size - at}, "@plt");
    symbol.size = at;
    struct span clone = take_clone_suffix(&symbol);

    AUTO_FREE char *demangled = NULL;
    if (symbol_is_mangled(symbol)) {
        AUTO_FREE char *terminated = memory_copy(symbol.data, symbol.size);
        errno = 0;
        demangled = cplus_demangle(terminated, DMGL_AUTO | DMGL_ANSI);
        if (!demangled)
            memory_check_errno();
    }
    if (demangled) {
        remove_abi_tags(demangled);
        symbol = span_of(demangled);
    }
    buffer_format(name, "%.*s%s", SPAN_ARGS(symbol), is_stub ? "@plt" : "");
    return clone;
}
