"""The CUDA kernels, as templates that a program is printed into."""

from string import Template

from gpuransac.backends.cuda.printer import (
    TYPES,
    c_type,
    input_parameters,
    name_of,
    statements,
    with_stores,
)
from gpuransac.formula.program import Program
from gpuransac.formula.tape import ROW

BLOCK = 256
WARP = 32
MOST_UNROLLED = 16
MOST_FIELDS_IN_REGISTERS = 256
"""More sums spill anyway, and loops over them take minutes to compile if they are unrolled."""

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
    outputs = [f"{c_type(x)}* __restrict__ output{at}" for at, x in enumerate(program.outputs)]
    targets = [
        (f"output{at}[(problem * {len(nodes)} + {field}) * width + lane]", node)
        for at, nodes in enumerate(program.results)
        for field, node in enumerate(nodes)
    ]
    return _fill(
        _MAP,
        program,
        parameters=", ".join([*outputs, *input_parameters(program)]),
        clear="\n".join(f"{target} = 0;" for target, _ in targets),
        body="\n".join(with_stores(program, targets)),
    )


def reduce_source(program: Program, team: int) -> str:
    fields = program.outputs[0].fields
    return _fill(
        _REDUCE,
        program,
        **summing(program),
        parameters=", ".join(input_parameters(program)),
        team=team,
        unroll_fields=fields if fields <= MOST_FIELDS_IN_REGISTERS else 1,
    )


def summing(program: Program, most_unrolled: int = MOST_UNROLLED) -> dict[str, object]:
    """What is done before the loop over the rows, and within it."""
    per_row = [node for node in program.nodes if node.varies & ROW]
    adds = [f"total[{field}] += {name_of(node)};" for field, node in enumerate(program.results[0])]
    return {
        "setup": "\n".join(statements(program, (n for n in program.nodes if not n.varies & ROW))),
        "body": "\n".join([*statements(program, per_row), *adds]),
        "fields": len(adds),
        "unroll": most_unrolled // (1 + (len(per_row) >= 20)) if len(per_row) < 80 else 1,
    }


def _fill(template: Template, program: Program, **parts: object) -> str:
    real = TYPES[program.real.name]
    return template.substitute(parts, name=kernel_name(program), real=real, block=BLOCK, warp=WARP)


def kernel_name(program: Program) -> str:
    return f"{program.name}_kernel"
