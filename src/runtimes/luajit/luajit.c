// LuaJIT. It announces nothing, and is read from outside: see reader.h.
#include "runtimes/common/runtime.h"
#include "runtimes/luajit/reader.h"

const struct runtime luajit_runtime = {
    .name = "LuaJIT",
    .exported_symbol = "luaJIT_setmode",
    .reader = &luajit_reader,
    .advice.uncompiled = UNREAD_STACK_ADVICE("LuaJIT"),
    .traits = INTERPRETS_UNSEEN,
    .vocabulary =
        {
            .modules = STRINGS("luajit", "luajit-2*", "libluajit*"),
            .interpreter = STRINGS("lj_BC_*", "lj_vm_*"),
            .collector = STRINGS("lj_gc_step", "lj_gc_fullgc"),
            .compiler = STRINGS("lj_trace_ins", "lj_parse"),
            .package_folders = STRINGS("/share/lua/", "/lualib/"),
        },
};
