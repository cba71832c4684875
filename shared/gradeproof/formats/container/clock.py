"""Builds a tiny shared library that moves a container's clock on, so that the task's image needs no compiler or tool.

Preloaded, it replaces the C library's three functions for the time of day. A statically linked program, and the dates
of files, keep the true time. Time namespaces would not do: they cannot move the time of day.
"""

import struct

PATH = "/gradeproof-clock.so"
DAY = 86_400
PAGE = 0x1000
HEADER, SEGMENT, SYMBOL = struct.Struct("<16sHHIQQQIHHHHHH"), struct.Struct("<IIQQQQQQ"), struct.Struct("<IBBHQQ")
SHARED_OBJECT, X86_64, GLOBAL_FUNCTION = 3, 62, 0x12
PT_LOAD, PT_DYNAMIC, PT_GNU_STACK = 1, 2, 0x6474E551
READ_EXECUTE, READ_WRITE = 5, 6
DT_HASH, DT_STRTAB, DT_SYMTAB, DT_STRSZ, DT_SYMENT = 4, 5, 6, 10, 11
# x86-64 machine code. Each function makes its system call, and adds the offset (OFFSET) to the seconds.
FUNCTIONS = {
    "clock_gettime": (
        "b8 e4000000 0f05"  # mov eax, 228; syscall
        "85c0 7404 83c8ff c3"  # if it failed, return -1
        "85ff 7405 83ff05 7507"  # unless the clock is CLOCK_REALTIME or CLOCK_REALTIME_COARSE, skip the addition
        "488106 OFFSET c3"  # add qword [rsi], OFFSET; ret
    ),
    "gettimeofday": (
        "b8 60000000 0f05"  # mov eax, 96; syscall
        "4885ff 7407"  # if the pointer is null, skip the addition
        "488107 OFFSET c3"  # add qword [rdi], OFFSET; ret
    ),
    "time": (
        "4889fe 31ff"  # mov rsi, rdi; xor edi, edi
        "b8 c9000000 0f05"  # mov eax, 201; syscall
        "4805 OFFSET"  # add rax, OFFSET
        "4885f6 7403 488906 c3"  # unless the pointer is null, mov [rsi], rax; ret
    ),
}


def library(seconds: int) -> bytes:
    """Return an ELF shared object that adds these seconds to the time of day. It depends on no C library."""
    count = len(FUNCTIONS)
    dynamic_at, dynamic_size = HEADER.size + 4 * SEGMENT.size, 6 * 16
    symbols_at = dynamic_at + dynamic_size
    hash_at = symbols_at + (count + 1) * SYMBOL.size
    # One bucket, whose chain runs from the last symbol to the first.
    hash_table = struct.pack(f"<{count + 4}I", 1, count + 1, count, 0, *range(count))
    code_at = hash_at + len(hash_table)
    symbols, names, code = bytes(SYMBOL.size), b"\0", b""
    for name, text in FUNCTIONS.items():
        function = bytes.fromhex(text.replace("OFFSET", struct.pack("<i", seconds).hex()))
        symbols += SYMBOL.pack(len(names), GLOBAL_FUNCTION, 0, 1, code_at + len(code), len(function))
        names += name.encode() + b"\0"
        code += function
    names_at = code_at + len(code)
    size = names_at + len(names)
    tags = {DT_HASH: hash_at, DT_STRTAB: names_at, DT_SYMTAB: symbols_at, DT_STRSZ: len(names), DT_SYMENT: SYMBOL.size}
    dynamic = b"".join(struct.pack("<QQ", *entry) for entry in (*tags.items(), (0, 0)))
    # The file is mapped twice: to run its code, and a page higher for the loader to write in its dynamic section.
    segments = [
        (PT_LOAD, READ_EXECUTE, 0, 0, 0, size, size, PAGE),
        (PT_LOAD, READ_WRITE, 0, PAGE, PAGE, size, size, PAGE),
        (PT_DYNAMIC, READ_WRITE, dynamic_at, PAGE + dynamic_at, PAGE + dynamic_at, dynamic_size, dynamic_size, 8),
        (PT_GNU_STACK, READ_WRITE, 0, 0, 0, 0, 0, 16),
    ]
    sizes = HEADER.size, SEGMENT.size, len(segments), 0, 0, 0
    header = HEADER.pack(b"\x7fELF\2\1\1", SHARED_OBJECT, X86_64, 1, 0, HEADER.size, 0, 0, *sizes)
    return header + b"".join(SEGMENT.pack(*each) for each in segments) + dynamic + symbols + hash_table + code + names
