"""Printing a program as CUDA C, inside one of two templates."""

from collections.abc import Iterable, Iterator
from string import Template

import numpy as np

from gpuransac.formula.program import Operand, Program
from gpuransac.formula.tape import ROW, Node

BLOCK = 256
WARP = 32
MOST_UNROLLED = 16
MOST_FIELDS_IN_REGISTERS = 256
"""More sums spill anyway, and loops over them take minutes to compile if they are unrolled."""

_TYPES = {"float32": "float", "float64": "double", "int32": "int", "int64": "long long"}
_TYPES["bool"] = "bool"
_EXPRESSIONS = {
    "add": "{} + {}",
    "subtract": "{} - {}",
    "multiply": "{} * {}",
    "divide": "{} / {}",
    "negative": "-{}",
    "absolute": "fabs({})",
    "power": "pow({}, {})",
    "less": "{} < {}",
    "less_equal": "{} <= {}",
    "equal": "{} == {}",
    "logical_and": "{} & {}",
    "logical_or": "{} | {}",
    "logical_not": "!{}",
    "where": "{} ? {} : {}",
    "convert": "{}",
    "lane": "lane",
    "row": "row",
}

_MAP = Template("""
typedef $real real;
extern "C" __global__ void __launch_bounds__($block) $name(
    const int* __restrict__ counts, long long problems, long long width, $parameters) {
  const long long thread = (long long)blockIdx.x * $block + threadIdx.x;
  if (thread >= problems * width) return;
  const long long problem = thread / width;
  const int lane = thread - problem * width;
  if (lane >= counts[problem]) {
    $clear
    return;
  }
  $body
}
""")

# A team of threads shares one lane's slice of the rows. Sums have a fixed order: along a thread's
# rows, down a shuffle tree, then across the team's warps. Teams never straddle a warp or a block,
# so those that return early take no part in any other team's shuffles or barrier.
_REDUCE = Template("""
typedef $real real;
extern "C" __global__ void __launch_bounds__($block) $name(
    const int* __restrict__ lane_counts, const int* __restrict__ row_counts,
    const bool* __restrict__ only, long long has_only, long long problems, long long width,
    long long slice_rows, real* __restrict__ sums, $parameters) {
  const long long team = ((long long)blockIdx.x * $block + threadIdx.x) / $team;
  if (team >= problems * width) return;
  const long long problem = team / width;
  const int lane = team - problem * width, member = threadIdx.x % $team;
  real total[$fields] = {};
  if (lane < lane_counts[problem] && (!has_only || only[team])) {
    const int start = blockIdx.y * slice_rows;
    const int stop = min(start + slice_rows, (long long)row_counts[problem]);
    $setup
    #pragma unroll $unroll
    for (int row = start + member; row < stop; row += $team) {
      $body
    }
    #if $team > 1
    #pragma unroll $unroll_fields
    for (int field = 0; field < $fields; ++field)
      for (int apart = $warp / 2; apart > 0; apart /= 2)
        total[field] += __shfl_down_sync(0xffffffff, total[field], apart);
    #endif
  }
  real* target = sums + (blockIdx.y * problems + problem) * $fields * width + lane;
  #if $team > $warp
  __shared__ real of_warp[$team / $warp][$fields];
  if (member % $warp == 0) {
    #pragma unroll
    for (int field = 0; field < $fields; ++field) of_warp[member / $warp][field] = total[field];
  }
  __syncthreads();
  for (int field = member; field < $fields; field += $team) {
    real sum = 0;
    for (int warp = 0; warp < $team / $warp; ++warp) sum += of_warp[warp][field];
    target[field * width] = sum;
  }
  #else
  if (member == 0) {
    #pragma unroll $unroll_fields
    for (int field = 0; field < $fields; ++field) target[field * width] = total[field];
  }
  #endif
}
""")

# A block takes one chunk of a problem's lanes. Each pass numbers the set lanes within a warp by a
# vote, and across warps through shared memory. With several chunks, a first launch only counts, so
# that in the second each block knows where its indices start. Blocks write to separate places: the
# indices all lie below the total, and the zeros from there on.
COMPACT = Template("""
extern "C" __global__ void __launch_bounds__($block) compact(
    const bool* __restrict__ mask, long long width, long long chunk, long long only_counts,
    int* in_chunk, int* __restrict__ indices, int* __restrict__ counts) {
  __shared__ int in_warp[$block / $warp];
  mask += blockIdx.x * width;
  indices += blockIdx.x * width;
  in_chunk += (long long)blockIdx.x * gridDim.y;
  const int warp = threadIdx.x / $warp, member = threadIdx.x % $warp;
  const long long start = blockIdx.y * chunk, stop = min(start + chunk, width);
  int found = 0, later = 0;
  for (int other = 0; other < gridDim.y && !only_counts; ++other) {
    if (other < blockIdx.y) found += in_chunk[other];
    if (other > blockIdx.y) later += in_chunk[other];
  }
  for (long long first = start; first < stop; first += $block) {
    const long long lane = first + threadIdx.x;
    const bool set = lane < stop && mask[lane];
    const unsigned votes = __ballot_sync(0xffffffff, set);
    if (member == 0) in_warp[warp] = __popc(votes);
    __syncthreads();
    int place = found + __popc(votes & ((1u << member) - 1));
    for (int other = 0; other < $block / $warp; ++other) {
      if (other < warp) place += in_warp[other];
      found += in_warp[other];
    }
    if (set && !only_counts) indices[place] = lane;
    __syncthreads();
  }
  if (only_counts) {
    if (threadIdx.x == 0) in_chunk[blockIdx.y] = found;
    return;
  }
  const long long total = found + later;
  for (long long lane = max(start, total) + threadIdx.x; lane < stop; lane += $block)
    indices[lane] = 0;
  if (threadIdx.x == 0 && blockIdx.y == 0) counts[blockIdx.x] = total;
}
""").substitute(block=BLOCK, warp=WARP)

# The body of an elementwise kernel. Each value counts those before it, and so finds its own place.
SORT = """
const long long first = i - i % length;
int place = 0;
for (long long other = first; other < first + length; ++other)
  place += values[other] < values[i] || (values[other] == values[i] && other < i);
rising[first + place] = values[i];
"""


def map_source(program: Program) -> str:
    outputs = [f"{_type(x)}* __restrict__ output{at}" for at, x in enumerate(program.outputs)]
    targets = [
        (f"output{at}[(problem * {len(nodes)} + {field}) * width + lane]", node)
        for at, nodes in enumerate(program.results)
        for field, node in enumerate(nodes)
    ]
    stores = [f"{target} = {_name(node)};" for target, node in targets]
    return _fill(
        _MAP,
        program,
        parameters=", ".join([*outputs, *_input_parameters(program)]),
        clear="\n".join(f"{target} = 0;" for target, _ in targets),
        body="\n".join([*_statements(program, program.nodes), *stores]),
    )


def reduce_source(program: Program, team: int) -> str:
    per_row = [node for node in program.nodes if node.varies & ROW]
    adds = [f"total[{field}] += {_name(node)};" for field, node in enumerate(program.results[0])]
    return _fill(
        _REDUCE,
        program,
        parameters=", ".join(_input_parameters(program)),
        setup="\n".join(_statements(program, (n for n in program.nodes if not n.varies & ROW))),
        body="\n".join([*_statements(program, per_row), *adds]),
        team=team,
        fields=len(adds),
        unroll_fields=len(adds) if len(adds) <= MOST_FIELDS_IN_REGISTERS else 1,
        unroll=MOST_UNROLLED if len(per_row) < 20 else 8 if len(per_row) < 80 else 1,
    )


def _fill(template: Template, program: Program, **parts: object) -> str:
    real = _TYPES[program.real.name]
    return template.substitute(parts, name=kernel_name(program), real=real, block=BLOCK, warp=WARP)


def kernel_name(program: Program) -> str:
    return f"{program.name}_kernel"


def _type(operand: Operand) -> str:
    return _TYPES[operand.dtype.name]


def _name(node: Node) -> str:
    return f"v{node.serial}"


def _input_parameters(program: Program) -> list[str]:
    return [
        f"const {_type(x)}* __restrict__ input{at}, long long problem{at}, long long field{at}"
        for at, x in program.inputs.items()
    ]


def _statements(program: Program, nodes: Iterable[Node]) -> Iterator[str]:
    for node in nodes:
        if node.op == "loop":
            yield from _loop(program, node)
        else:
            kind = "int" if node.kind == "index" else node.kind
            yield f"const {kind} {_name(node)} = {_expression(program, node)};"


def _expression(program: Program, node: Node) -> str:
    args = [_name(arg) for arg in node.args]
    if node.op == "constant":
        number = float(node.detail)
        if np.isfinite(number):
            return repr(number)
        return f"__int_as_float({np.float32(number).view(np.int32)})"
    if node.op == "load":
        at, field = node.detail
        lane = f"(long long){args[0]} * {program.inputs[at].step}" if args else "0"
        return f"(input{at} + problem * problem{at} + {field} * field{at})[{lane}]"
    if node.op == "result":
        return _name(node.args[0].detail.carries[node.detail])
    if node.op == "subtract":  # the compiler's front end fuses only additions by itself
        for sign, product, other in (
            ("-", node.args[1], args[0]),
            ("", node.args[0], "-" + args[1]),
        ):
            if product.op == "multiply" and product.varies == node.varies:
                return f"fma({sign}{', '.join(map(_name, product.args))}, {other})"
    if node.op in _EXPRESSIONS:
        return _EXPRESSIONS[node.op].format(*args)
    return f"{node.op.replace('arc', 'a')}({', '.join(args)})"


def _loop(program: Program, node: Node) -> Iterator[str]:
    loop = node.detail
    for carry, initial in zip(loop.carries, node.args, strict=False):
        yield f"real {_name(carry)} = {_name(initial)};"
    yield f"#pragma unroll 1\nfor (int pass = 0; pass < {loop.count}; ++pass) {{"
    yield from _statements(program, loop.body)
    # Two rounds, because one carry's update may be another carry.
    yield from (f"const real next{at} = {_name(x)};" for at, x in enumerate(loop.updates))
    yield from (f"{_name(carry)} = next{at};" for at, carry in enumerate(loop.carries))
    yield "}"
