"""The cases in the folder aarch64, which come from Debian's runtimes in an emulated machine."""

from dataclasses import replace

from recipes import RECIPES as X86_64
from recipes import Recipe, cruby, zend

# That machine's C library and runtimes have few symbols.
STRIPPED = {
    "__libc_start_call_main": "*",
    "*clone*;start_thread": "*",
    "*;main;*;grind": "_start;*;grind",
    "*sort*;": "*",
    "__restore_rt": "__kernel_rt_sigreturn",
}
ORIGINALS = {**X86_64, **cruby("3.1"), **zend("8.2")}


def like(name, instruction="*", **changes):
    recipe = ORIGINALS[name]
    stack = recipe.stack
    for text, replacement in STRIPPED.items():
        stack = stack.replace(text, replacement)
    changes = {"stack": stack, "is_debians": bool(recipe.conda), "conda": None, **changes}
    wait = 10 if recipe.jdk or recipe.conda else 0.5
    return {name: replace(recipe, instruction=instruction, wait=wait, **changes)}


RECIPES: dict[str, Recipe] = {
    **like("native-leaf", "mul *"),
    **like("native-recursion"),
    **like("native-thread"),
    **like("native-plt"),
    **like("native-vdso"),
    **like("signal-raised"),
    **like("signal-mid-function"),
    **like("jit-frame-pointer"),
    **like("jit-inferred", "mul *"),
    **like("jit-traced", "mul *"),
    **like("jit-unwind-data", "mul *"),
    **like("jit-without-rules", "mul *"),
    **like("hotspot-17-interpreted", "mul *"),
    **like(
        "hotspot-17-interpreter-entry",
        "stp x29, x30, *",
        about="JDK 17: the interpreter builds a frame, and has yet to save the link register",
    ),
    **like("hotspot-17-compiled", "m[ua][ld]* *"),
    **like("hotspot-17-prologue", "sub sp, sp, *"),
    **like("hotspot-17-epilogue", "add sp, sp, *"),
    **like("hotspot-17-stub"),
    **like("hotspot-17-native-call"),
    **like("hotspot-17-agent", "m[ua][ld]* *"),
    **like("node-18-ignition"),
    **like("node-18-turbofan", "mul *"),
    **like("python-3.11", "*mul* *"),
    **like("ruby-3.1", "*mul* *"),
    **like("php-8.2", "*mul* *"),
}
