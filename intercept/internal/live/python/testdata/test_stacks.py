"""Launches kernels from many kinds of stack. The argument names a scene below.

Each kernel is named after a checksum of the stack that Python's traceback module saw.
Each process prints a line "launched N".
"""

import asyncio
import atexit
import ctypes
import errno
import gc
import os
import re
import struct
import sys
import threading
import time
import traceback
import zlib

import mockcuda

launched = []


def name_of_stack():
    lines = [
        f"{frame.f_code.co_filename}({line or 0}): {frame.f_code.co_name}"
        for frame, line in traceback.walk_stack(sys._getframe(1))
        if "/_kernspan/" not in frame.f_code.co_filename
    ]
    lines = [re.sub("[\0-\x1f\ud800-\udfff]", "\ufffd", line) for line in lines]
    # The limit counts mockcuda's own frames, so only a deep stack's ends are compared.
    if len(lines) > 256:
        lines = lines[:180] + lines[-64:]
    launched.append(None)
    return "k" + str(zlib.crc32("\n".join(lines).encode()))


def launch(*_):
    mockcuda.launch(name_of_stack())


def recurse(depth):
    if depth == 0:
        return launch()
    if depth % 3 == 0:
        return recurse(depth - 1)
    return next(map(recurse, [depth - 1])) if depth % 50 == 1 else recurse(depth - 1)


def finish():
    mockcuda.synchronize()
    os.write(1, f"launched {len(launched)}\n".encode())


class Model:
    def __init__(self):
        launch()

    def __enter__(self):
        launch()

    def __exit__(self, *_):
        launch()

    def __del__(self):
        launch()

    @property
    def weight(self):
        return launch()


def generate():
    launch()
    try:
        yield launch()
        yield from (launch() for _ in range(2))
    finally:
        launch()


async def serve():
    launch()
    await asyncio.sleep(0)
    await asyncio.to_thread(launch)
    launch()


async def serve_all():
    await asyncio.gather(serve(), serve(), serve())


def language():
    # The loop is long enough for the interpreter to specialise its instructions.
    for _ in range(80):
        with Model():
            _ = Model().weight
        list(generate())
        unfinished = generate()
        next(unfinished)
        unfinished.close()
        sorted([1, 2], key=lambda n: launch() or n)
        [launch() for _ in range(2)]
        try:
            raise ValueError(
                launch(),
                launch(),
            )
        except ValueError:
            launch()

    class Body:
        launch()

    asyncio.run(serve_all())


def names():
    class Name(str):
        pass

    for name in [
        "é",
        "模型",
        "🐍",
        "a\nb",
        "\udcff",
        "x(1): y",
        "../up",
        Name("subclass"),
    ]:
        code = compile("launch()", "", "exec")
        exec(code.replace(co_filename=name, co_name=name))
    # These need long jumps in the line table, backwards too, and a long table.
    exec("\n" * 70000 + "max(1,\n" + "\n" * 300 + "2, key=lambda _: launch() or 0)")
    exec("x = 1\n" * 3000 + "launch()")


def library():
    """Launches at each line that argparse and our import hook run."""

    def trace(*_):
        launch()
        return trace if len(launched) < 2500 else None

    sys.settrace(trace)
    import argparse

    parser = argparse.ArgumentParser()
    parser.add_argument("--size", type=int)
    parser.format_help()
    sys.settrace(None)


def monitoring():
    """Launches from the callbacks of sys.monitoring, which rewrites the bytecode."""
    launch()
    if sys.version_info < (3, 12):
        return

    def count():
        try:
            yield from (int(digit) for digit in "12x")
        except ValueError:
            yield 0

    def callback(code, *_):
        if code.co_qualname.startswith("monitoring."):
            launch()

    tool = sys.monitoring.PROFILER_ID
    sys.monitoring.use_tool_id(tool, "test")
    events = 0
    for name in "INSTRUCTION", "LINE", "CALL", "PY_START", "PY_RESUME", "RAISE":
        event = getattr(sys.monitoring.events, name)
        sys.monitoring.register_callback(tool, event, callback)
        events |= event
    sys.monitoring.set_events(tool, events)
    sum(count())
    sys.monitoring.set_events(tool, 0)


def deep():
    for depth in [0, 100, 200, 300, 301, 363, 364, 365, 800]:
        recurse(depth)


def reuse(count=1000):
    """Frees code objects, so that others take their addresses."""
    template = compile("launch()", "", "exec")
    addresses = set()
    for i in range(count):
        code = template.replace(
            co_filename=f"file{i}.py", co_name=f"f{i}", co_firstlineno=i + 1
        )
        addresses.add(id(code))
        exec(code)
        del code
        # The free-threaded build frees code objects only when it collects.
        if i % 10 == 0:
            gc.collect(0)
    assert len(addresses) < count or os.getenv("PYTHONMALLOC") == "malloc"


def churn():
    """Makes enough distinct stacks to have the library's table cleared, twice."""
    template = compile("launch()", "", "exec")
    for i in range(6500):
        exec(template.replace(co_filename=str(i).ljust(1000, "x")))
        if i % 100 == 0:
            launch()


def flood():
    """Overfills a small queue with long lines, and then uses the same stacks slowly."""
    template = compile("launch()", "", "exec")
    codes = [template.replace(co_filename=str(i).ljust(1000, "x")) for i in range(3000)]
    for pause, step in [(0, 1), (0.01, 100)]:
        for code in codes[::step]:
            exec(code)
            if pause:
                time.sleep(pause)


def threads():
    def work(n):
        for i in range(100):
            recurse(n + i % 7)
            exec(compile("launch()", f"thread{n}_{i}.py", "exec"))

    workers = [threading.Thread(target=work, args=(n,)) for n in range(4)]
    for worker in workers:
        worker.start()
    for worker in workers:
        worker.join()


def forks():
    """Each child launches from stacks that its parent has sent already."""
    for forks_left in [2, 1, 0]:
        recurse(5)
        reuse(50)
        if forks_left == 0:
            return
        if os.fork() != 0:
            assert os.wait()[1] == 0
            recurse(5)
            return
        launched.clear()


def sandbox():
    """Forbids this thread to call process_vm_readv, as some containers do."""
    number = {"x86_64": 310, "aarch64": 270}[os.uname().machine]
    load_number, jump_if_equal, answer = 0x20, 0x15, 0x06
    refuse, allow = 0x50000 | errno.EPERM, 0x7FFF0000
    steps = [
        (load_number, 0, 0, 0),
        (jump_if_equal, 0, 1, number),
        (answer, 0, 0, refuse),
        (answer, 0, 0, allow),
    ]
    code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *s) for s in steps))
    program = struct.pack("HP", len(steps), ctypes.addressof(code))
    libc = ctypes.CDLL(None)
    set_no_new_privileges, set_seccomp, filter_mode = 38, 22, 2
    assert libc.prctl(set_no_new_privileges, 1, 0, 0, 0) == 0
    assert libc.prctl(set_seccomp, filter_mode, program, 0, 0) == 0
    names()


def shutdown():
    """Daemon threads still launch while the interpreter frees their frames."""

    def spin(depth):
        if depth > 0:
            return spin(depth - 1)
        started.release()
        while True:
            mockcuda.launch("unchecked")

    started = threading.Semaphore(0)
    for _ in range(3):
        threading.Thread(target=spin, args=(300,), daemon=True).start()
        started.acquire()
    atexit.register(launch)


def subinterpreter():
    """Before 3.12 a thread's state stays that of its first interpreter."""
    import _testcapi

    name = "unchecked"
    if sys.version_info >= (3, 12):
        name = "k" + str(zlib.crc32(b"<string>(1): <module>"))
        launched.append(None)
    folder = os.path.dirname(mockcuda.__file__)
    start = f"import sys; sys.path.append({folder!r}); import mockcuda"
    assert _testcapi.run_in_subinterp(f"{start}; mockcuda.launch({name!r})") == 0
    launch()


mockcuda.init()
atexit.register(finish)
globals()[sys.argv[1]]()
