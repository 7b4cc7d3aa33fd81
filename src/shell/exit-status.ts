// Infers the outcome of each simple command from the exit status, by evaluating every path through the control flow.

import type { ControlFlowNode, ProgramNode, StatusSource } from './control-flow.ts'
import { CommandParseError, MAX_EVALUATIONS } from './limits.ts'
import type { CommandEndState, CommandOutcome } from './types.ts'

// The shell state is a bit set. The lowest two bits hold the status of the last command.
const FAILED = 1
/** The non-zero status is a negative result rather than an error, such as "no match" from `grep`. */
const NEGATIVE_RESULT = 2
/** The constraint was satisfied on the path to this state. */
const CONSTRAINT_MET = 4
const OPTIONS = { errexit: 8, pipefail: 16 }
const JUMPS = { exit: 32, break: 64, continue: 128 }
/**
 * The remaining bits hold saved statuses: `PIPESTATUS[0]`, then variables. Each has one bit for zero and one for
 * non-zero.
 */
const PIPE_HEAD = 256
const STATUS_MASK = FAILED | NEGATIVE_RESULT
const JUMP_MASK = JUMPS.exit | JUMPS.break | JUMPS.continue

/**
 * A reachable shell state. `passed`, `failed` and `skipped` have one bit per simple command, which is set if that
 * result is possible on a path to `state`.
 */
interface ExecutionPath {
  state: number
  passed: bigint
  failed: bigint
  skipped: bigint
}

/** A fact derived from the output: the command at `index` ran, and `isZero` describes its own or its printed status. */
export interface StatusConstraint {
  index: number
  isZero: boolean
}

/** The control flow treats every non-zero status alike. */
export type StatusEnd = Exclude<CommandEndState, 'not-executed'>

export interface StatusAnalysis {
  /** Returns undefined if the command at `index` cannot have run. */
  getOutcome(index: number, end: StatusEnd): CommandOutcome | undefined
  isKnownToHaveRun(index: number, end: StatusEnd): boolean
  /** Returns the analysis restricted to the paths that satisfy `constraint`. */
  withConstraint(constraint: StatusConstraint): StatusAnalysis
  /** Returns whether the command line can fail only if a simple command in `indexes` fails. */
  canFailOnlyThrough(indexes: readonly number[]): boolean
  isExitNegativeResult: boolean
}

/**
 * Replaces the state but preserves `CONSTRAINT_MET`, which persists when the state is restored, as after a subshell.
 */
function withState({ state: previousState, passed, failed, skipped }: ExecutionPath, state: number): ExecutionPath {
  return { state: state | (previousState & CONSTRAINT_MET), passed, failed, skipped }
}

function withStatus(path: ExecutionPath, status: number): ExecutionPath {
  return withState(path, (path.state & ~STATUS_MASK) | status)
}

/** Records a command's result. A failure in any loop iteration counts as a failure of the command. */
function withResult({ state, passed, failed, skipped }: ExecutionPath, bit: bigint, hasPassed: boolean): ExecutionPath {
  return hasPassed
    ? { state, passed: passed | (skipped & bit), failed, skipped: skipped & ~bit }
    : { state, passed: passed & ~bit, failed: failed | bit, skipped: skipped & ~bit }
}

function mergePaths(a: ExecutionPath, b: ExecutionPath): ExecutionPath {
  return { state: a.state, passed: a.passed | b.passed, failed: a.failed | b.failed, skipped: a.skipped | b.skipped }
}

/** Adds `path` to `paths`, merging paths of equal state to bound their number. Returns false if nothing changed. */
function addPath(paths: ExecutionPath[], path: ExecutionPath): boolean {
  const index = paths.findIndex((other) => other.state === path.state)
  const existing = paths[index]
  if (!existing) return paths.push(path) > 0
  paths[index] = mergePaths(existing, path)
  return Boolean(
    (path.passed & ~existing.passed) | (path.failed & ~existing.failed) | (path.skipped & ~existing.skipped),
  )
}

/** Returns the lower of the two bits that hold a saved status. */
function getSavedStatusBit(source: 'pipe-head' | number): number {
  return source === 'pipe-head' ? PIPE_HEAD : PIPE_HEAD << (2 * source + 2)
}

/** Returns the possible values of `source` in `state`. */
function getPossibleStatuses(source: StatusSource, state: number): number[] {
  if (source === 'zero') return [0]
  if (source === 'non-zero') return [FAILED]
  if (source === 'last') return [state & STATUS_MASK]
  const zeroBit = source === 'anything' ? 0 : getSavedStatusBit(source)
  return state & zeroBit ? [0] : state & (zeroBit << 1) ? [FAILED] : [0, FAILED]
}

/** Saves `status` in `state`, or clears the saved value if `status` is undefined. */
function saveStatus(state: number, source: 'pipe-head' | number, status?: number): number {
  const zeroBit = getSavedStatusBit(source)
  const clearedState = state & ~(zeroBit * 3)
  return status === undefined ? clearedState : clearedState | (status ? zeroBit << 1 : zeroBit)
}

/** Returns the path after a command exits with `status`. `set -e` does not apply if `inCondition` is true. */
function completeCommand(
  path: ExecutionPath,
  status: number,
  inCondition: boolean,
  headStatus?: number,
): ExecutionPath {
  const state = saveStatus((path.state & ~STATUS_MASK) | status, 'pipe-head', headStatus)
  return withState(path, status && !inCondition && state & OPTIONS.errexit ? state | JUMPS.exit : state)
}

class PathEvaluator {
  /** The paths at each point where a timeout can occur. */
  readonly timeoutPaths: ExecutionPath[] = []
  readonly #constraint: StatusConstraint | undefined
  /** The indexes of the simple commands that are assumed to pass. */
  readonly #passingIndexes: readonly (number | undefined)[]
  #evaluationCount = 0

  constructor(constraint: StatusConstraint | undefined, passingIndexes: readonly number[] = []) {
    this.#constraint = constraint
    this.#passingIndexes = passingIndexes
  }

  evaluateNode(node: ControlFlowNode, path: ExecutionPath, inCondition: boolean): ExecutionPath[] {
    if (++this.#evaluationCount > MAX_EVALUATIONS) throw new CommandParseError()
    if (path.state & JUMP_MASK) return [path]
    switch (node.type) {
      case 'program':
        return this.#evaluateProgram(node, path, inCondition)
      case 'sequence':
        return node.nodes.reduce(
          (paths, next) => flatMapPaths(paths, (inputPath) => this.evaluateNode(next, inputPath, inCondition)),
          [path],
        )
      case 'chain':
        return node.operands.reduce(
          (paths, operand, index) =>
            flatMapPaths(paths, (inputPath) =>
              Boolean(inputPath.state & FAILED) === (operand.trigger === 'failure')
                ? this.evaluateNode(operand.node, inputPath, inCondition || index < node.operands.length - 1)
                : [inputPath],
            ),
          this.evaluateNode(node.first, path, true),
        )
      case 'if':
        return flatMapPaths(this.evaluateNode(node.condition, path, true), (inputPath) =>
          this.evaluateNode(inputPath.state & FAILED ? node.alternate : node.consequent, inputPath, inCondition),
        )
      case 'not':
        return this.evaluateNode(node.body, path, true).map((outputPath) =>
          outputPath.state & JUMP_MASK
            ? outputPath
            : withStatus(outputPath, outputPath.state & FAILED ? 0 : STATUS_MASK),
        )
      case 'loop':
        return this.#evaluateLoop(node.body, path, inCondition)
      case 'pipe':
        return this.#evaluatePipeline(node.nodes, path, inCondition)
      case 'subshell':
        return this.#evaluatePipeline([node.body], path, inCondition)
      case 'process':
        return flatMapPaths(this.evaluateNode(node.body, withState(path, 0), false), (outputPath) => [
          completeCommand(withState(outputPath, path.state), outputPath.state & STATUS_MASK, inCondition),
        ])
      case 'break':
      case 'continue':
        return [withStatus(completeCommand(path, 0, inCondition), JUMPS[node.type])]
      case 'option':
        return [withState(path, node.on ? path.state | OPTIONS[node.name] : path.state & ~OPTIONS[node.name])]
      case 'exit':
        return getPossibleStatuses(node.source, path.state).map((status) => withStatus(path, status | JUMPS.exit))
      case 'is-zero':
        return getPossibleStatuses(node.source, path.state).map((status) => completeCommand(path, status, inCondition))
      case 'is-non-zero':
        return getPossibleStatuses(node.source, path.state).map((status) =>
          completeCommand(path, status ? 0 : STATUS_MASK, inCondition),
        )
      case 'save':
        return getPossibleStatuses(node.source, path.state).map((status) =>
          withState(path, saveStatus(path.state, node.slot, status)),
        )
    }
  }

  #evaluateProgram(
    { index, failure, slow, printedStatus }: ProgramNode,
    path: ExecutionPath,
    inCondition: boolean,
  ): ExecutionPath[] {
    const bit = index === undefined ? 0n : 1n << BigInt(index)
    const constraint = this.#constraint?.index === index ? this.#constraint : undefined
    const completeWithStatus = (status: number) => {
      const next = withResult(path, bit, status === 0)
      const visibleStatuses = printedStatus === undefined ? [status] : getPossibleStatuses(printedStatus, path.state)
      if (constraint && visibleStatuses.some((value) => (value === 0) === constraint.isZero))
        next.state |= CONSTRAINT_MET
      return completeCommand(next, status, inCondition)
    }
    if (slow) addPath(this.timeoutPaths, withState(withResult(path, bit, false), 0))
    const mayFail = failure && !this.#passingIndexes.includes(index)
    return mayFail
      ? [completeWithStatus(0), completeWithStatus(failure === 'negative-result' ? STATUS_MASK : FAILED)]
      : [completeWithStatus(0)]
  }

  #evaluateLoop(body: ControlFlowNode, path: ExecutionPath, inCondition: boolean): ExecutionPath[] {
    const visited: ExecutionPath[] = []
    const pending = [path]
    for (const inputPath of pending) {
      for (const outputPath of this.evaluateNode(body, inputPath, inCondition)) {
        const next = withState(outputPath, outputPath.state & ~JUMPS.continue)
        if (addPath(visited, next)) pending.push(next)
      }
    }
    return flatMapPaths(visited, (outputPath) => [withState(outputPath, outputPath.state & ~JUMPS.break)])
  }

  /** Each stage is a subshell: it starts from the pipeline's state, and only its status is propagated. */
  #evaluatePipeline(stages: ControlFlowNode[], path: ExecutionPath, inCondition: boolean): ExecutionPath[] {
    const pipefail = path.state & OPTIONS.pipefail
    const getHeadStatus = ({ state }: ExecutionPath) => getPossibleStatuses('pipe-head', state)[0]
    const finished = stages.reduce(
      (paths, stage, index) =>
        flatMapPaths(paths, (inputPath) =>
          this.evaluateNode(stage, withState(inputPath, path.state), inCondition).map((outputPath) => {
            const status = outputPath.state & STATUS_MASK || (pipefail ? inputPath.state & STATUS_MASK : 0)
            return completeCommand(
              withState(outputPath, inputPath.state),
              status,
              true,
              index ? getHeadStatus(inputPath) : status,
            )
          }),
        ),
      [withStatus(path, 0)],
    )
    return finished.map((outputPath) =>
      completeCommand(
        outputPath,
        outputPath.state & STATUS_MASK,
        inCondition,
        stages.length > 1 ? getHeadStatus(outputPath) : undefined,
      ),
    )
  }
}

function flatMapPaths(paths: ExecutionPath[], next: (path: ExecutionPath) => ExecutionPath[]): ExecutionPath[] {
  const result: ExecutionPath[] = []
  for (const path of paths) for (const outputPath of next(path)) addPath(result, outputPath)
  return result
}

const INITIAL_PATH: ExecutionPath = { state: 0, passed: 0n, failed: 0n, skipped: -1n }

export function analyzeExitStatus(node: ControlFlowNode, constraint?: StatusConstraint): StatusAnalysis {
  const evaluator = new PathEvaluator(constraint)
  const satisfiesConstraint = (path: ExecutionPath) => !constraint || path.state & CONSTRAINT_MET
  const paths = evaluator.evaluateNode(node, INITIAL_PATH, false).filter(satisfiesConstraint)
  const failures = paths.filter((path) => path.state & FAILED)
  const emptyPath: ExecutionPath = { state: 0, passed: 0n, failed: 0n, skipped: 0n }
  const byEnd: Record<StatusEnd, ExecutionPath> = {
    succeeded: paths.filter((path) => !(path.state & FAILED)).reduce(mergePaths, emptyPath),
    failed: failures.reduce(mergePaths, emptyPath),
    'timed-out': evaluator.timeoutPaths.filter(satisfiesConstraint).reduce(mergePaths, emptyPath),
    unknown: emptyPath,
  }
  const analysis: StatusAnalysis = {
    isExitNegativeResult: failures.length > 0 && failures.every((path) => path.state & NEGATIVE_RESULT),
    withConstraint(nextConstraint) {
      try {
        return analyzeExitStatus(node, nextConstraint)
      } catch (error) {
        // A constraint adds branches, which may exceed `MAX_EVALUATIONS`.
        if (error instanceof CommandParseError) return analysis
        throw error
      }
    },
    canFailOnlyThrough: (indexes) =>
      !new PathEvaluator(undefined, indexes)
        .evaluateNode(node, INITIAL_PATH, false)
        .some(({ state }) => state & FAILED),
    isKnownToHaveRun: (index, end) => end !== 'unknown' && !(byEnd[end].skipped & (1n << BigInt(index))),
    getOutcome(index, end) {
      const { passed, failed, skipped } = byEnd[end]
      const bit = 1n << BigInt(index)
      if (passed & ~failed & ~skipped & bit) return 'passed'
      if (failed & ~passed & ~skipped & bit) return 'failed'
      return skipped & ~passed & ~failed & bit ? undefined : 'unknown'
    },
  }
  return analysis
}
