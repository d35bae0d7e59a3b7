"""Device functions in which a thread meets others or ends, which the simulator inlines."""

import pytest

from children import evaluate


def function(name, body):
    """It takes a number in %r1, and returns what %r1 then holds."""
    return f"""
    .func (.param .b32 out) {name}(.param .b32 in) {{
      .reg .pred %p<2>; .reg .b32 %r<4>;
      ld.param.b32 %r1, [in]; {body} st.param.b32 [out], %r1; ret;
    }}"""


def call(name, guard=""):
    return f"""{{
      .param .b32 given; .param .b32 got;
      st.param.b32 [given], %r1; st.param.b32 [got], %r1;
      {guard} call.uni (got), {name}, (given);
      ld.param.b32 %r1, [got];
    }}"""


FUNCTIONS = {
    # It reads its parameter again after the pause.
    "pair": """shfl.sync.bfly.b32 %r2, %r1, 1, 31, -1;
        ld.param.b32 %r1, [in]; add.s32 %r1, %r1, %r2;""",
    "twice": call("pair") + call("pair"),
    "early": """bar.sync 0; st.param.b32 [out], 9; setp.eq.s32 %p1, %r1, 2; @%p1 ret;
        AGAIN: add.s32 %r1, %r1, 2; setp.lt.s32 %p1, %r1, 5; @%p1 bra AGAIN;""",
    "last": """.shared .b32 kept; bar.sync 0; ld.shared.b32 %r2, [kept]; bar.sync 0;
        mov.u32 %r3, %tid.x; setp.eq.s32 %p1, %r3, 3; @%p1 st.shared.b32 [kept], %r1;
        mov.b32 %r1, %r2;""",
    "leave": "setp.eq.s32 %p1, %r1, 2; @%p1 exit;",
    "endless": call("endless"),
}


def launch(body, check=True):
    """Four threads start with their own number in %r1, store 77, and at their end store %r1."""
    start = "mov.u32 %r1, %tid.x; mad.wide.u32 %rd1, %r1, 4, %rd0; st.u32 [%rd1], 77;"
    start += "setp.lt.s32 %p1, %r1, 2;"
    functions = "".join(function(*item) for item in FUNCTIONS.items())
    kernel = f"kernel({start + body + 'st.u32 [%rd1], %r1;'!r}, functions={functions!r})"
    expression = f"(p := allocate(16), launch({kernel}, p, block=(4, 1, 1)), read(p, 4))[-1]"
    return evaluate(expression, check=check)


RESULTS = {
    "shuffle": (call("pair"), [1, 1, 5, 5]),
    "nested, and called again": (call("twice") + call("pair"), [4, 4, 20, 20]),
    "guarded": (call("pair", "@%p1") + call("twice", "@!%p1"), [1, 1, 10, 10]),
    "early return and labels": (call("early") + call("early"), [8, 7, 11, 7]),
    "one shared variable": (call("last") + call("last"), [3, 3, 3, 3]),
    "exit": (call("leave"), [0, 1, 77, 3]),
}


@pytest.mark.parametrize("name", RESULTS)
def test_each_thread_gets_its_result(name):
    body, expected = RESULTS[name]
    assert launch(body).stdout == f"{expected}\n"


def test_recursion_is_refused():
    child = launch(call("endless"), check=False)
    assert child.returncode and "the recursive function endless" in child.stderr
