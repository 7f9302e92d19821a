"""Adds `isa EXPR` to lldb. It gathers values from the target; the isa command decodes them.

Load it with: command script import PATH/isa_lldb.py
"""

from __future__ import annotations

import json
import shutil
import subprocess

import lldb

INSTALLED = "isa"


def __lldb_init_module(debugger: lldb.SBDebugger, _globals: dict[str, object]) -> None:
    debugger.HandleCommand(f"command script add --overwrite --function {__name__}.isa isa")


def isa(
    debugger: lldb.SBDebugger,
    expression: str,
    context: lldb.SBExecutionContext,
    result: lldb.SBCommandReturnObject,
    _globals: dict[str, object],
) -> None:
    """Decode an object's isa, an isa word or a tagged pointer. Usage: isa EXPR, as in `isa $x0`."""
    try:
        result.AppendMessage(describe(context, expression.strip(), debugger.GetUseColor()))
    except (OSError, ValueError) as error:
        result.SetError(str(error))


def describe(context: lldb.SBExecutionContext, expression: str, colour: bool) -> str:
    target = context.target
    if not expression or not context.process.IsValid():
        raise ValueError("usage: isa EXPR, with a stopped process or a core")
    value = evaluate(context, expression)
    bits = value.GetChildMemberWithName("bits")
    is_isa_t = bits.IsValid() and not value.GetType().IsPointerType()
    number, size = (bits if is_isa_t else value).GetValueAsUnsigned(), target.GetAddressByteSize()
    # lldb ignores an address's top bits, so reading at an isa word would succeed, and mislead.
    if is_isa_t or number % size or number >> 63:
        return describe_word(target, number, colour)
    isa_bytes = read(target, number, size)
    if isa_bytes is None:
        raise ValueError(f"cannot read the object at {number:#x}")
    decode = decode_command(target, int.from_bytes(isa_bytes, "little"))
    readings = json.loads(run([*decode, "--json"]))["readings"]
    name = class_name(target, readings, value) or "a class that lldb cannot name"
    return f"{number:#x}: {name}\n{run(decode, colour)}"


def describe_word(target: lldb.SBTarget, word: int, colour: bool) -> str:
    """For a value that is no object's address."""
    decode, system = decode_command(target, word), os_options(target)
    record = json.loads(run([*decode, "--json"]))
    likely = [reading for reading in record["readings"] if reading["certainty"] == "likely"]
    is_isa = bool(likely) and record["tagged"] is None
    tags_low_bit = target.GetTriple().startswith("x86_64") and "simulator" not in system
    if not is_isa and (word & 1 if tags_low_bit else word >> 63):
        scheme = ["--scheme", "lsb"] if tags_low_bit else []
        return run(["tagged", hex(word), *system, *scheme, *key_options(target)], colour)
    name = class_name(target, record["readings"])
    return (f"an isa of {name}\n" if name else "") + run(decode, colour)


def decode_command(target: lldb.SBTarget, word: int) -> list[str]:
    return ["decode", hex(word), *os_options(target), *layout_options(target)]


def evaluate(context: lldb.SBExecutionContext, expression: str) -> lldb.SBValue:
    # A plain variable needs no code to run, so it works in a core and in Swift frames.
    value = context.frame.GetValueForVariablePath(expression)
    if value.GetError().Fail():
        value = context.frame.EvaluateExpression(expression)
    if value.GetError().Fail():
        raise ValueError(value.GetError().GetCString() or f"cannot evaluate {expression}")
    return value


def run(arguments: list[str], colour: bool = False) -> str:
    command = [shutil.which(INSTALLED) or "isa", *arguments]
    environment = {"CLICOLOR_FORCE": "1"} if colour else {}
    done = subprocess.run(
        command, capture_output=True, encoding="utf-8", env=environment, check=False
    )
    if done.returncode > 1:
        raise ValueError(done.stderr.strip())
    return done.stdout.rstrip()


def read(target: lldb.SBTarget, address: int, size: int) -> bytes | None:
    error = lldb.SBError()
    data = target.GetProcess().ReadMemory(address, size, error)
    return bytes(data) if error.Success() else None


def runtime_symbol(target: lldb.SBTarget, name: str) -> bytes | None:
    for found in target.FindSymbols(f"objc_debug_{name}"):
        return read(target, found.symbol.GetStartAddress().GetLoadAddress(target), 8)
    return None


def os_options(target: lldb.SBTarget) -> list[str]:
    parts = target.GetTriple().split("-")
    if "simulator" in parts[3:]:
        return ["--os", "simulator"]
    # The triple's version is the app's oldest system. The platform knows the one that runs.
    name = "macos" if "macabi" in parts[3:] else "".join(parts[2:3]).rstrip("0123456789.")
    platform = target.GetPlatform()
    is_live = platform.IsConnected() and target.GetProcess().GetPluginName() != "mach-o-core"
    major, minor = platform.GetOSMajorVersion(), platform.GetOSMinorVersion()
    version = f"{major}.{minor}" if is_live and max(major, minor) < 100 else ""
    known = name in ("macos", "macosx", "ios", "tvos", "watchos", "xros")
    return ["--os", name + version] if known else []


def layout_options(target: lldb.SBTarget) -> list[str]:
    """The layout whose magic libobjc exports, or else the CPU's if that has only one."""
    magic = runtime_symbol(target, "isa_magic_value")
    if magic is not None:
        for layout in map(json.loads, run(["layouts", "--json"]).splitlines()):
            if int(layout["isa_magic_value"], 16) == int.from_bytes(magic, "little"):
                return ["--layout", layout["layout"]]
    if target.GetAddressByteSize() == 4:
        return ["--layout", "indexed"]
    return ["--layout", "x86_64"] if target.GetTriple().startswith("x86_64") else []


def key_options(target: lldb.SBTarget) -> list[str]:
    options = []
    if obfuscator := runtime_symbol(target, "taggedpointer_obfuscator"):
        options += ["--obfuscator", hex(int.from_bytes(obfuscator, "little"))]
        if permutation := runtime_symbol(target, "tag60_permutations"):
            options += ["--permutation", ",".join(map(str, permutation))]
    return options


def class_name(
    target: lldb.SBTarget, readings: list[dict[str, str]], value: lldb.SBValue | None = None
) -> str:
    """From the symbol at the class, or else from lldb's own reading of the object in `value`."""
    name = ""
    if readings and (pointer := readings[0]["class_pointer"]):
        address = target.ResolveLoadAddress(int(pointer, 16))
        if address.symbol.IsValid() and address.symbol.GetStartAddress() == address:
            name = address.symbol.GetName().split("OBJC_CLASS_$_")[-1]
    if not name and value is not None:
        dynamic = value.GetDynamicValue(lldb.eDynamicDontRunTarget)
        if dynamic.IsValid() and dynamic.IsDynamic():
            name = dynamic.GetTypeName().rstrip(" *")
    return name if name.isprintable() else ascii(name)
