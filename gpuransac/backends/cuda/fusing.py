"""A recorded phase as one CUDA kernel, in which a block takes a problem through all of its steps.

Each step is a function of its arrays, and is followed by a barrier. Sizes that follow the rows are
read from the descriptors, so that all classes of size share one kernel.
"""

from collections.abc import Sequence
from string import Template

import numpy as np

from gpuransac.backends.base import Array
from gpuransac.backends.cuda.printer import TYPES, c_type, name_of, statements, with_stores
from gpuransac.backends.cuda.source import BLOCK, WARP, summing
from gpuransac.backends.recording import Call, Step
from gpuransac.backends.replaying import ROW_CLASSES, WORDS
from gpuransac.formula.program import Program

# A few repeats of a phase make one launch, so that the host hears Ctrl-C between launches.
_PHASE = Template("""
__shared__ char* addresses[$arrays];
__shared__ double shared[$shared];
template <class T> __device__ __forceinline__ T* address(int array) {
  T* found = (T*)addresses[array];
  __builtin_assume(__isGlobal(found));
  return found;
}
$functions
extern "C" __global__ void __launch_bounds__($block) $name(
    const long long* words, const double* statistics, long long fields, long long problems,
    long long phase) {
  #pragma unroll 1
  for (long long outer = blockIdx.x; outer < problems; outer += gridDim.x) {
    #pragma unroll 1
    for (int array = threadIdx.x; array < $arrays; array += blockDim.x) {
      const long long* own = words + array * $words;
      addresses[array] = (char*)(own[0] + outer * own[1] + blockIdx.x * own[2]);
    }
    #pragma unroll 1
    for (int repeats = 0; repeats < 12; ++repeats) {
      if (!__syncthreads_or(statistics[outer * fields] == phase)) break;
      $steps
    }
  }
}
""")

# No pointer is `__restrict__`, which would let it be read from before an earlier step wrote to it.
_FUNCTION = Template("""
__device__ __noinline__ bool $name(const long long* words, int first_array) {
  typedef $real real;
  bool is_any = false;
  $body
  return is_any;
}
""")

# Here `problem` counts the small problems that a phase makes for itself. Mostly there is one.
_MAP = Template("""
  #pragma unroll 1
  for (int item = threadIdx.x; item < $problems * $width; item += blockDim.x) {
    const int problem = $problems > 1 ? item / $width : 0, lane = item - problem * $width;
    if ($problems > 1 && lane >= $count) continue;
    $body
  }
""")

# The fewer lanes there are, the larger the team of threads that shares one's rows.
_REDUCE = Template("""
  const int width = $width, warp = threadIdx.x / $warp;
  const int team = max(blockDim.x >> (32 - __clz(max($problems * width, 1) - 1)), 1);
  const int member = threadIdx.x & (team - 1), shift = 31 - __clz(team);
  #pragma unroll 1
  for (int first = 0; first < $problems * width; first += blockDim.x >> shift) {
    const int item = first + (threadIdx.x >> shift);
    const int problem = $problems > 1 ? item / width : 0, lane = item - problem * width;
    const bool exists = problem < $problems && lane < $count;
    real total[$fields] = {};
    if (exists && array2[problem * to_problem2 + lane * $only_step]) {
      const int rows = array1[problem * to_problem1];
      $setup
      #pragma unroll $unroll
      for (int row = member; row < rows; row += team) {
        $body
      }
    }
    #pragma unroll 1
    for (int apart = min(team, $warp) / 2; apart > 0; apart /= 2) {
      #pragma unroll
      for (int field = 0; field < $fields; ++field)
        total[field] += __shfl_down_sync(0xffffffff, total[field], apart);
    }
    real *sums = array3 + problem * to_problem3 + lane, *of_warp = (real*)shared + warp * $fields;
    const bool is_wide = team > $warp;
    if (exists && member % $warp == 0) {
      #pragma unroll
      for (int field = 0; field < $fields; ++field)
        *(is_wide ? of_warp + field : sums + field * to_field3) = total[field];
    }
    if (is_wide) __syncthreads();
    #pragma unroll 1
    for (int field = member; field < $fields && is_wide && exists; field += team) {
      real sum = 0;
      #pragma unroll 1
      for (int other = 0; other < team / $warp; ++other)
        sum += of_warp[(other - member / $warp) * $fields + field];
      sums[field * to_field3] = sum;
    }
  }
""")

# These three are only ever asked for one problem.
_COMPACT = Template("""
  int *in_warp = (int*)shared, warp = threadIdx.x / $warp, member = threadIdx.x % $warp;
  int count = *array0, found = 0;
  #pragma unroll 1
  for (int first = 0; first < count * $fields; first += blockDim.x) {
    const int field = (first + threadIdx.x) / count, lane = first + threadIdx.x - field * count;
    const bool set = field < $fields && array1[field * to_field1 + lane];
    const unsigned votes = __ballot_sync(0xffffffff, set);
    if (member == 0) in_warp[warp] = __popc(votes);
    __syncthreads();
    int place = found + __popc(votes & ((1u << member) - 1));
    #pragma unroll 1
    for (int other = 0; other < blockDim.x / $warp; ++other) {
      if (other < warp) place += in_warp[other];
      found += in_warp[other];
    }
    if (set) array2[place] = field * $width + lane;
    __syncthreads();
  }
  if (threadIdx.x == 0) array2[found] = 0, *array3 = found;
""")

_ARGMAX = Template("""
  #pragma unroll 1
  for (int group = threadIdx.x / $warp; group < $width; group += blockDim.x / $warp) {
    real highest = 0;
    int place = -1;
    #pragma unroll 1
    for (int lane = group + threadIdx.x % $warp * $width; lane < *array0; lane += $warp * $width)
      if (array1[lane] > highest) highest = array1[lane], place = lane;
    #pragma unroll 1
    for (int apart = $warp / 2; apart > 0; apart /= 2) {
      const real value = __shfl_down_sync(0xffffffff, highest, apart);
      const int lane = __shfl_down_sync(0xffffffff, place, apart);
      if (value > highest || (value == highest && lane < place)) highest = value, place = lane;
    }
    if (threadIdx.x % $warp == 0) array2[group] = place;
  }
""")

_SORTED = Template("""
  #pragma unroll 1
  for (int i = threadIdx.x; i < $fields * $width; i += blockDim.x) {
    int first = i - i % $width, place = 0;
    #pragma unroll 1
    for (int other = first; other < first + $width; ++other)
      place += array0[other] < array0[i] || (array0[other] == array0[i] && other < i);
    array1[first + place] = array0[i];
  }
""")


def phase_source(name: str, steps: Sequence[Step]) -> str:
    names: dict[tuple[str, str], str] = {}
    lines, arrays, most_sums = [], 0, 1
    for calls, passes in steps:
        texts = []
        for call in calls:
            texts.append(
                f"{names.setdefault(_function(call), f'step{len(names)}')}(words, {arrays})"
            )
            arrays += len(call.arrays)
            if call.kind == "reduce":
                most_sums = max(most_sums, call.kernel.program.outputs[0].fields)
        line = f"{texts[0]};\n__syncthreads();"
        if texts[1:]:
            loop = f"#pragma unroll 1\nfor (int pass = 0; pass < {passes}; ++pass)"
            line = f"{loop} {{\n{line}\nif (!__syncthreads_or({texts[1]})) break;\n}}"
        lines.append(line)
    functions = [
        _FUNCTION.substitute(name=x, real=real, body=body) for (real, body), x in names.items()
    ]
    sizes = {"arrays": arrays, "words": WORDS, "block": BLOCK, "shared": most_sums * BLOCK // WARP}
    return _PHASE.substitute(sizes, name=name, functions="".join(functions), steps="\n".join(lines))


def _function(call: Call) -> tuple[str, str]:
    """Its type of real numbers, and its body."""
    arrays, lines = call.arrays, []
    for at, array in enumerate(arrays):
        kind, steps = TYPES[array.dtype.name], [_step(array, at, axis) for axis in (0, 1)]
        lines.append(f"{kind}* array{at} = address<{kind}>(first_array + {at});")
        lines.append(f"const int to_problem{at} = {steps[0]}, to_field{at} = {steps[1]};")
    if call.lanes is None:
        at = 2 if call.kind == "argmax" else 1
        template = {"compact": _COMPACT, "argmax": _ARGMAX, "sorted": _SORTED}[call.kind]
        length = _number(arrays[at].shape[2], at, word=8)
        body = template.substitute(warp=WARP, fields=arrays[at].shape[1], width=length)
        return TYPES[np.dtype(call.kernel).name], "\n".join([*lines, body])

    program, (counts, width, is_fixed) = call.kernel.program, call.lanes
    for at, (position, x) in enumerate(program.inputs.items(), len(arrays) - len(program.inputs)):
        lines.append(f"const {c_type(x)}* input{position} = array{at};")
        lines.append(
            f"const int problem{position} = to_problem{at}, field{position} = to_field{at};"
        )
    count = width if is_fixed else "array0[problem * to_problem0]"
    sizes = {"problems": len(counts), "count": count, "warp": WARP}
    sizes["width"] = width if is_fixed or len(counts) > 1 else "array0[0]"
    if call.kind == "reduce":
        parts = summing(program, most_unrolled=4)
        body = _REDUCE.substitute(parts, **sizes, only_step=arrays[2].strides[2])
    else:
        body = _MAP.substitute(sizes, body="\n".join(_mapping(program, arrays)))
    return TYPES[program.real.name], "\n".join([*lines, body])


def _mapping(program: Program, arrays: Sequence[Array]) -> list[str]:
    targets = [
        (f"array{at}[problem * to_problem{at} + {field} * to_field{at} + lane]", node)
        for at, nodes in enumerate(program.results, 1)
        for field, node in enumerate(nodes)
    ]
    if any(arrays[1] is x for x in arrays[2:]):  # a loop's step, which must read before it writes
        stores = [f"{target} = {name_of(node)};" for target, node in targets]
        return [
            *statements(program, program.nodes),
            *stores,
            f"is_any |= {name_of(targets[-1][1])};",
        ]
    return list(with_stores(program, targets))


def _step(array: Array, at: int, axis: int) -> str:
    """In elements."""
    if axis >= array.ndim or array.shape[axis] == 1:
        return "0"
    return _number(array.strides[axis] // array.itemsize, at, 3 + axis, array.itemsize)


def _number(value: int, at: int, word: int, unit: int = 1) -> str:
    if value < ROW_CLASSES[0]:
        return str(value)
    return f"(int)words[(first_array + {at}) * {WORDS} + {word}] / {unit}"
