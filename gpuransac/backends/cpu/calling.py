"""The two native functions through which Python runs kernels: one at a time, or whole phases."""

from ctypes import CFUNCTYPE, PYFUNCTYPE, c_int64, c_void_p, py_object, pythonapi
from string import Template

from gpuransac.backends.replaying import WORDS

_STRIDED = 0x18  # PyBUF_STRIDES

LAUNCH_TYPE = PYFUNCTYPE(c_int64, c_void_p, py_object, c_int64, c_int64, c_int64, c_int64)
# Describes a tuple of arrays through the buffer protocol of Python's stable interface, and then
# calls a kernel. Asking for their addresses in Python would take longer than a small one runs.
LAUNCH = Template("""
%Buffer = type {ptr, ptr, i64, i64, i32, i32, ptr, ptr, ptr, ptr, ptr}
declare i64 @PyTuple_Size(ptr)
declare ptr @PyTuple_GetItem(ptr, i64)
declare i32 @PyObject_GetBuffer(ptr, ptr, i32)
declare void @PyBuffer_Release(ptr)
declare ptr @PyEval_SaveThread()
declare void @PyEval_RestoreThread(ptr)

define i64 @kernel(ptr %kernel, ptr %tuple, i64 %unlocks, i64 %axis, i64 %start, i64 %stop) {
entry:
  %view = alloca %Buffer
  %count = call i64 @PyTuple_Size(ptr %tuple)
  %arrays = alloca [$words x i64], i64 %count
  br label %array
array:
  %at = phi i64 [0, %entry], [%next, %described]
  %item = call ptr @PyTuple_GetItem(ptr %tuple, i64 %at)
  %status = call i32 @PyObject_GetBuffer(ptr %item, ptr %view, i32 $strided)
  %failed = icmp ne i32 %status, 0
  br i1 %failed, label %error, label %describe
describe:
  %own = getelementptr [$words x i64], ptr %arrays, i64 %at
  store [$words x i64] [i64 0, i64 0, i64 0, i64 0, i64 0, i64 0, i64 1, i64 1, i64 1], ptr %own
  %buffer = load %Buffer, ptr %view
  %data = extractvalue %Buffer %buffer, 0
  %narrow = extractvalue %Buffer %buffer, 5
  %axes = zext i32 %narrow to i64
  %shape = extractvalue %Buffer %buffer, 7
  %strides = extractvalue %Buffer %buffer, 8
  store ptr %data, ptr %own
  br label %each_axis
each_axis:
  %a = phi i64 [0, %describe], [%b, %each_axis]
  %length_at = getelementptr i64, ptr %shape, i64 %a
  %stride_at = getelementptr i64, ptr %strides, i64 %a
  %length = load i64, ptr %length_at
  %stride = load i64, ptr %stride_at
  %is_shared = icmp eq i64 %length, 1
  %step = select i1 %is_shared, i64 0, i64 %stride
  %slot = getelementptr i64, ptr %own, i64 %a
  %stride_to = getelementptr i64, ptr %slot, i64 3
  %length_to = getelementptr i64, ptr %slot, i64 6
  store i64 %step, ptr %stride_to
  store i64 %length, ptr %length_to
  %b = add i64 %a, 1
  %has_axes = icmp slt i64 %b, %axes
  br i1 %has_axes, label %each_axis, label %described
described:
  call void @PyBuffer_Release(ptr %view)
  %next = add i64 %at, 1
  %has_arrays = icmp slt i64 %next, %count
  br i1 %has_arrays, label %array, label %ready
ready:
  %is_long = icmp ne i64 %unlocks, 0
  br i1 %is_long, label %unlocked, label %locked
locked:
  %result = call i64 %kernel(ptr %arrays, i64 0, i64 %axis, i64 %start, i64 %stop)
  ret i64 %result
unlocked:
  %thread = call ptr @PyEval_SaveThread()
  %later = call i64 %kernel(ptr %arrays, i64 0, i64 %axis, i64 %start, i64 %stop)
  call void @PyEval_RestoreThread(ptr %thread)
  ret i64 %later
error:
  ret i64 -1
}
""").substitute(words=WORDS, strided=_STRIDED)
SYMBOLS = {
    name: c_void_p.from_buffer(pythonapi[name]).value
    for name in (
        *("PyTuple_Size", "PyTuple_GetItem", "PyObject_GetBuffer", "PyBuffer_Release"),
        *("PyEval_SaveThread", "PyEval_RestoreThread"),
    )
}

REPLAY_TYPE = CFUNCTYPE(c_int64, c_void_p, c_int64, c_int64)
# Takes each problem through all recorded phases that it asks for, and gives the first phase that
# any still needs. A plan has the address of the statistics, their stride, and for each phase that
# of its steps or 0. A step is its passes, or 0 at the end; and twice a kernel and its arrays.
# It returns early after so many repeats of a phase, so that Python hears Ctrl-C.
REPLAY = """
define i64 @kernel(ptr %plan, i64 %problems, i64 %most_repeats) {
entry:
  %statistics = load ptr, ptr %plan
  %stride_at = getelementptr i64, ptr %plan, i64 1
  %stride = load i64, ptr %stride_at
  %phases = getelementptr i64, ptr %plan, i64 2
  br label %problem
problem:
  %outer = phi i64 [0, %entry], [%next_outer, %left]
  %least = phi i64 [1000, %entry], [%lower, %left]
  %repeats = phi i64 [0, %entry], [%repeated, %left]
  %offset = mul i64 %outer, %stride
  %own = getelementptr i8, ptr %statistics, i64 %offset
  br label %phase
phase:
  %before = phi i64 [-1, %problem], [%number, %step]
  %so_far = phi i64 [%repeats, %problem], [%repeated, %step]
  %real = load double, ptr %own
  %number = fptosi double %real to i64
  %is_repeat = icmp eq i64 %number, %before
  %one_more = zext i1 %is_repeat to i64
  %repeated = add i64 %so_far, %one_more
  %steps_at = getelementptr ptr, ptr %phases, i64 %number
  %steps = load ptr, ptr %steps_at
  %is_recorded = icmp ne ptr %steps, null
  %has_time = icmp slt i64 %repeated, %most_repeats
  %goes_on = and i1 %is_recorded, %has_time
  br i1 %goes_on, label %step, label %left
step:
  %at = phi ptr [%steps, %phase], [%following, %first], [%following, %second]
  %words = load {i64, ptr, ptr, ptr, ptr}, ptr %at
  %following = getelementptr i64, ptr %at, i64 5
  %passes = extractvalue {i64, ptr, ptr, ptr, ptr} %words, 0
  %is_end = icmp eq i64 %passes, 0
  br i1 %is_end, label %phase, label %first
first:
  %passes_left = phi i64 [%passes, %step], [%fewer, %second]
  %kernel = extractvalue {i64, ptr, ptr, ptr, ptr} %words, 1
  %arrays = extractvalue {i64, ptr, ptr, ptr, ptr} %words, 2
  call i64 %kernel(ptr %arrays, i64 %outer, i64 -1, i64 0, i64 0)
  %other = extractvalue {i64, ptr, ptr, ptr, ptr} %words, 3
  %is_loop = icmp ne ptr %other, null
  br i1 %is_loop, label %second, label %step
second:
  %others = extractvalue {i64, ptr, ptr, ptr, ptr} %words, 4
  %busy = call i64 %other(ptr %others, i64 %outer, i64 -1, i64 0, i64 0)
  %fewer = sub i64 %passes_left, 1
  %is_busy = icmp ne i64 %busy, 0
  %has_passes = icmp sgt i64 %fewer, 0
  %again = and i1 %is_busy, %has_passes
  br i1 %again, label %first, label %step
left:
  %is_lower = icmp slt i64 %number, %least
  %lower = select i1 %is_lower, i64 %number, i64 %least
  %next_outer = add i64 %outer, 1
  %has_problems = icmp slt i64 %next_outer, %problems
  br i1 %has_problems, label %problem, label %done
done:
  ret i64 %lower
}
"""
