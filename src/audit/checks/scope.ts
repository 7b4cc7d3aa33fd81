// Decides whether a run may include an earlier failure, when their keys do not prove it.

import type { CheckRun, CheckScope } from '../../shell/index.ts'
import { isScriptPath, toComparablePath } from '../../shell/paths.ts'

/** Tasks that usually run checks of every kind. */
const AGGREGATE_TASK = /[ /](?:check|ci|verify|validate|qa|pre-?commit|pre-?push)(?:[:.-]\w+)?$/
/** A task such as `test:unit` runs a part of `test`, but `test:ci` runs all of it. */
const PARTIAL_TASK = /[ /](?:tests?|lint|build|typecheck)[:_-](?!(?:all|ci|cov|coverage|run|once)\b)/
/** The file in a test name such as `tests/a.py::adds` or `a.test.ts > adds`. */
const TEST_FILE_PREFIX = /^[^\s:]+\.\w{1,4}(?=::| > )/

/** Returns whether `run` proves nothing about the rest of the test suite. */
export const isPartialTestRun = ({ kind, scope, mayOmitTests }: CheckRun) =>
  kind === 'test' && Boolean(scope.isPartial || mayOmitTests)

/** A script such as `check.sh` may examine a service or a machine rather than code. */
const GENERAL_SCRIPT_NAME = /(?:^|\/)(?:check|verify|validate)[^/]{0,64}$/
/** A tool that is run directly with more arguments is usually configured for one investigation. */
const MAX_USUAL_ARGUMENTS = 3

/**
 * Returns whether a failure of `run` is weak evidence about the project. An agent expects a run of selected files or
 * tests to fail while it debugs. An inferred run, or a script with a general name, may not be a check.
 */
export function isTentativeRun({ isInferred, argumentCount, scope }: CheckRun): boolean {
  const { isPartial, isScript, directory, paths, filters, tool } = scope
  const hasVariable = [directory, ...paths, ...filters].some((term) => /\$(?!HOME|PWD|\()/.test(term))
  const isCustomized = !isScript && argumentCount > MAX_USUAL_ARGUMENTS
  const mayBeOtherScript = isInferred || (isScriptPath(tool) && GENERAL_SCRIPT_NAME.test(tool))
  return Boolean(mayBeOtherScript || isPartial || hasVariable || isCustomized || paths.includes(tool))
}

/** Returns whether one directory is the other or contains it. An unknown directory is an empty string. */
export function areNestedDirectories(a: string, b: string): boolean {
  const [first, second] = [toComparablePath(`${a}/`), toComparablePath(`${b}/`)]
  return !a || !b || first.startsWith(second) || second.startsWith(first)
}

/** Many runners match a selection as a substring. */
const hasCommonText = (a: string, b: string) => a.includes(b) || b.includes(a)

const getProgram = ({ tool }: CheckScope) => tool.split(' ', 1)[0]

const isCompilation = ({ kind }: CheckRun) => kind === 'build' || kind === 'typecheck'

function mayRunSameTool(run: CheckRun, failure: CheckRun): boolean {
  const isSameProgram = getProgram(run.scope) === getProgram(failure.scope)
  const hasScript = run.scope.isScript || failure.scope.isScript
  if (run.scope.isScript && AGGREGATE_TASK.test(run.scope.tool)) return true
  // An agent reruns only the part of an aggregate task that failed.
  if (failure.scope.isScript && AGGREGATE_TASK.test(failure.scope.tool)) return true
  if (run.kind !== failure.kind) {
    if (failure.kind === 'test') return false
    // `go test` compiles and vets, and a build or lint script usually runs the type checker.
    if (!hasScript) return isSameProgram
    return isCompilation(failure) && (isCompilation(run) || (run.kind === 'lint' && !failure.scope.isScript))
  }
  // `npm run test` may include `npm run test:unit`, but `npm run test:e2e` does not.
  if (isSameProgram)
    return (
      hasCommonText(run.scope.tool, failure.scope.tool) ||
      (hasScript && run.kind === 'test' && !PARTIAL_TASK.test(run.scope.tool))
    )
  // The output of a task can identify its test runner.
  const runnerKeys = run.covers?.filter((key) => key.startsWith('test: ')) ?? []
  const hasOtherRunner = runnerKeys.length > 0 && !runnerKeys.some((key) => key.includes(failure.scope.tool))
  return hasScript && (failure.scope.isScript || !hasOtherRunner)
}

function selectsOtherPaths(run: CheckRun, { failedTests = [], scope }: CheckRun): boolean {
  const failedFiles = failedTests.flatMap((name) => TEST_FILE_PREFIX.exec(name)?.[0] ?? [])
  const failedPaths = failedFiles.length > 0 ? failedFiles : scope.paths
  const { paths } = run.scope
  return paths.length > 0 && failedPaths.length > 0 && !paths.some((a) => failedPaths.some((b) => hasCommonText(a, b)))
}

/** Returns whether both runs have the same filter option with unrelated values, such as `-p api` and `-p web`. */
const hasConflictingFilter = (a: CheckScope, b: CheckScope) =>
  a.filters.some((filter) => {
    const option = filter.slice(0, filter.indexOf('=') + 1)
    const values = option ? b.filters.filter((other) => other.startsWith(option)) : []
    return (
      values.length > 0 &&
      !values.some((other) => hasCommonText(other.slice(option.length), filter.slice(option.length)))
    )
  })

/** Returns false only if the commands show that `run` does not include what failed in `failure`. */
export const mayCoverFailure = (run: CheckRun, failure: CheckRun) =>
  (`${run.scope.directory}${failure.scope.directory}`.includes('$') ||
    areNestedDirectories(run.scope.directory, failure.scope.directory)) &&
  mayRunSameTool(run, failure) &&
  !selectsOtherPaths(run, failure) &&
  !hasConflictingFilter(run.scope, failure.scope)

/**
 * Returns whether `run` is a project's complete task of the same kind, which is assumed to include a tool or a test file
 * that was run directly. Another task may run anything, so it must pass by itself.
 */
export const isCompleteTask = ({ scope, kind, mayOmitTests }: CheckRun, failure: CheckRun) =>
  kind === failure.kind &&
  !mayOmitTests &&
  scope.isScript &&
  (!failure.scope.isScript || failure.scope.paths.length > 0) &&
  scope.paths.length + scope.filters.length === 0 &&
  !PARTIAL_TASK.test(scope.tool) &&
  areNestedDirectories(scope.directory, failure.scope.directory) &&
  scope.directory.length <= failure.scope.directory.length

/** Returns whether the formatter run that fixes the check `fixedKey` may have rewritten the files of `failure`. */
export const mayFixFailure = (fixedKey: string, { kind, scope: { tool, paths } }: CheckRun) =>
  `${fixedKey} `.startsWith(`${kind}: ${tool} `) &&
  (paths.length === 0 || paths.some((path) => fixedKey.includes(path)))
