"""Every stack is complete, truncated or broken, and says which."""

import pytest
from harness import FAULT_ENTRY, IS_ARM

SPLIT = {"hot": 0.75, "cold": 0.25}
VDSO_CLOCK = "__kernel_clock_gettime" if IS_ARM else "__vdso_clock_gettime"


@pytest.mark.parametrize("layout", ["perf", "spec", "spec-unmoved", "jitlink"])
def test_jit_unwind_data_in_each_layout(js, layout):
    profile = js.record_jit(frames="opaque", unwind_data=layout)
    profile.assert_callers("main", "split", "call", "calls_hot", "hot")
    profile.assert_callers("main", "split", "call", "calls_cold", "cold")


def test_the_same_code_without_unwind_data_is_broken(js):
    profile = js.record_jit(frames="opaque")
    profile.assert_shares(SPLIT)
    assert profile.count("[broken]", "hot") == profile.count("hot")
    assert "neither unwind data nor a frame pointer, mostly hot" in profile.warnings


def test_samples_wait_for_unwind_data_that_is_a_little_late(js):
    profile = js.record_jit(frames="opaque", unwind_data="perf", when="buffered", seconds=0.1)
    # Those of the last 0.6 s wait, which on a busy machine may be only a few.
    assert profile.count("call", "calls_hot", "hot") > 0


@pytest.mark.parametrize(
    "frames, layout", [("pointer", "bare"), ("plain", "none"), ("traceable", "none")]
)
def test_jit_code_without_rules(js, frames, layout):
    profile = js.record_jit(frames=frames, unwind_data=layout)
    profile.assert_callers("main", "split", "call", "calls_hot", "hot")


@pytest.mark.parametrize(
    "scenario, callers",
    [
        ("split", ["main"]),
        ("realigned", ["main", "realigned"]),
        ("deep", ["main", "deep", *["recurse"] * 1000]),
    ],
)
def test_unwinding_needs_no_frame_pointers(js, scenario, callers):
    profile = js.record(js.program("native"), scenario, 0.4, 1000, options=["-F", "999"])
    profile.assert_shares(SPLIT)
    profile.assert_callers(*callers, "split", "calls_hot", "hot")


def test_unwinding_passes_through_a_signal_frame(js):
    profile = js.record(js.program("native"), "signalled", 0.3)
    profile.assert_callers("on_signal", "split", "calls_hot", "hot")
    assert profile.count("main", "signalled", "raise") >= profile.count("on_signal")


def test_unwinding_passes_through_the_plt_and_names_it(js):
    profile = js.record(js.program("native"), "calls_library", 0.6)
    stub = profile.count("labs@plt")
    assert profile.count("main", "calls_library", "labs@plt") == stub > 0
    assert profile.report["stacks"]["complete"] >= 0.99 * profile.total


def test_unwinding_passes_through_the_vdso_and_names_it(js):
    profile = js.record(js.program("native"), "reads_clock", 0.5)
    profile.assert_callers("main", "reads_clock", "clock_gettime", VDSO_CLOCK)
    assert profile.function(VDSO_CLOCK)["module"] == "[vdso]"


def test_stack_larger_than_its_copy_is_truncated(js):
    profile = js.record(js.program("native_fp"), "huge_frame", 0.3, unwind="dwarf")
    # On aarch64, the return address is at the near end of that frame.
    outermost = ["main", "huge_frame"] if IS_ARM else ["huge_frame"]
    assert profile.count("[truncated]", *outermost, "split") >= profile.count("hot") > 100
    assert "--unwind fp" in profile.warnings


def test_frame_pointers_give_a_stack_of_any_size(js):
    profile = js.record(js.program("native_fp"), "huge_frame", 0.3, unwind="fp")
    profile.assert_callers("main", "huge_frame", "split", "calls_hot", "hot")


@pytest.mark.parametrize("options", [[], ["--no-deferred-chains"]])
@pytest.mark.parametrize("depth", [100, 1000])
def test_frame_limit_truncates(js, depth, options):
    profile = js.record(js.program("native_fp"), "deep", 0.3, depth, unwind="fp", options=options)
    if depth == 100:
        profile.assert_callers("main", "deep", *["recurse"] * 100, "split", "calls_hot", "hot")
    else:
        assert profile.count_incomplete("hot", ["[truncated]"]) == profile.count("hot") > 500
        assert "frame limit" in profile.warnings


def test_deferred_chains_go_past_the_usual_limit(js):
    with open("/proc/kallsyms") as symbols:
        # Linux 6.18 has the unwinder already, but perf does not use it yet.
        if not any("perf_unwind_deferred_callback" in line for line in symbols):
            pytest.skip("this kernel has no deferred call chains")
    profile = js.record(js.program("native_fp"), "deep", 0.3, 400, unwind="fp")
    profile.assert_callers("main", "deep", *["recurse"] * 400, "split", "calls_hot", "hot")


def test_missing_frame_pointers_are_noticed(js):
    profile = js.record(js.program("native"), "split", 0.3, unwind="fp")
    assert profile.count_incomplete("hot", ["[broken]"]) == profile.count("hot") > 500
    # A link register gives the first caller.
    assert (
        f"without frame pointers, mostly {'calls_hot' if IS_ARM else 'hot'}" in js.recording.stderr
    )


def test_a_skipped_caller_is_shown_as_missing(js):
    profile = js.record_jit("fp", frames="plain")
    assert profile.count("split", "[missing frames]", "hot") == profile.count("hot") > 500
    assert profile.count_incomplete("hot", ["[broken]"]) == profile.count("hot")


@pytest.mark.parametrize("unwind", ["fp", "dwarf"])
def test_kernel_frames_sit_on_top_of_user_frames(js, root_only, unwind):
    profile = js.record(js.program("native_fp"), "faults_pages", 0.4, unwind=unwind)
    faults = profile.count("handle_mm_fault")
    entry = ("main", "faults_pages", FAULT_ENTRY)
    assert profile.count(*entry) >= 0.9 * faults > 0
    assert profile.function("handle_mm_fault")["kind"] == "kernel"
    assert "left out" not in profile.warnings
