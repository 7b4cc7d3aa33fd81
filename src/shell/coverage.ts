// Computes which check runs include others: `pytest` includes `pytest tests`, which includes `pytest tests/a.py -k
// adds`.

import { truncateText } from '../util/text.ts'
import { buildCheckIdentity } from './arguments.ts'
import { isProjectProgram, normalizePath } from './paths.ts'
import type { CheckScope } from './types.ts'

const MAX_PATHS = 8
const MAX_SCOPE_TERM_LENGTH = 200
/**
 * Tools for which every operand is a test filter. For other tools, a plain word may be a build target or an option
 * value.
 */
const TOOLS_WITH_FILTER_OPERANDS = /^(?:cargo test|jest|vitest|pytest|unittest|script test)$/
/** Tools for which every operand names tests. For other tools, a plain word may be a directory. */
const TOOLS_WITH_NAME_OPERANDS = /^(?:cargo test|cargo nextest)$/
/** Matches an option that selects tests by name, as `name=value`. */
const TEST_NAME_FILTER =
  /^(?:-k|-E|-run|-Dtest|-only-testing|--(?:testNamePattern|testPathPattern|test-name-pattern|test_filter|tests?|tests-regex|f?grep|name|spec))=/
/** Matches any other option that omits some of a suite's tests. */
const TEST_SUBSET_OPTION =
  /^--?(?:skip|deselect|ignore|exclude|exclude-regex|shard|example|changed|onlyChanged|onlyFailures|only-failures|last-failed|rerun-failed)(?:=|$)|^--exclude-task=(?:.*:)?test$/
/** A source file, a test in one, a Python test module by its import name, or a shell expansion. */
const SINGLE_FILE_OPERAND =
  /\.(?:[cm]?[jt]sx?|vue|svelte|css|html|md|json|py|rb|php|go|rs|exs|dart|c|cc|cpp)(?::|$)|^(?:[\w.]{1,200}\.)?test_[\w.]{1,200}$|^[$@]\w+$/
/** Matches the separator after a directory, or before the test in `a.py::adds` and `a_spec.rb:12`. */
const PATH_SEPARATOR = /(?<=[^/:])[/:]/g

/** Selectors that widen a run or configure it, and so do not select a subset. */
const NON_FILTER_SELECTOR = /^--?(?:workspaces?$|all|config=|features=|tags=|build=)/
const TEST_FILE_NAME = /(?:^|\/)test[_-][^/]+$|[._](?:test|spec)\.\w+$/

/** A .NET solution may include any project. */
const SOLUTION_FILE = /\.sln[xf]?$/

/** The parts of a file name that all of a suite's files share: an affix such as `test_`, and the extension. */
const COMMON_NAME_PART = /tests?|specs?|\.[^.]{1,40}$/gi
/** Matches unittest's option for the names of the files to load. */
const FILE_PATTERN_OPTION = /^-p=/

/** Returns whether `operand` is a file, or a glob that selects files by name, as `sum*.test.js` does. */
function selectsFilesByName(operand: string): boolean {
  // The glob may be the last word of a substitution, as in `$(find . -name '*.test.js')`.
  const fileName = operand.slice(Math.max(operand.lastIndexOf('/'), operand.lastIndexOf(' ')) + 1)
  if (!fileName.includes('*')) return SINGLE_FILE_OPERAND.test(operand)
  return /[\p{L}\d]/u.test(fileName.replace(COMMON_NAME_PART, ''))
}

const isGoCommand = (name: string) => name.startsWith('go ')

/** Returns the identity of an unfiltered run of a tool. Go selects all packages with `./...`. */
export const buildFullRunIdentity = (name: string, operands: string[] = [], selectors: string[] = []) =>
  buildCheckIdentity(name, isGoCommand(name) ? ['./...'] : operands, selectors)

/**
 * Returns the files and directories that contain `path`. A Go package includes its subpackages only as `directory/...`.
 */
function getAncestorPaths(name: string, path: string): string[] {
  const endIndexes = Array.from(`${path}/`.matchAll(PATH_SEPARATOR).take(MAX_PATHS), ({ index }) => index)
  return endIndexes.map((end) => path.slice(0, end) + (isGoCommand(name) ? '/...' : ''))
}

export interface CheckCoverage {
  /** The identities of the runs that include this one. */
  supersetIdentities: string[]
  /** The identity of a run of each single path, if this run has several paths. */
  subsetIdentities: string[]
  scope: Omit<CheckScope, 'directory'>
}

/** `isTask` is true if `name` is a task runner followed by a task. */
export function getCheckCoverage(
  name: string,
  operands: string[],
  selectors: string[],
  isTask: boolean,
): CheckCoverage {
  const isFilterOperand = (operand: string) => TOOLS_WITH_FILTER_OPERANDS.test(name) || /[./:$]/.test(operand)
  const paths = operands.filter(isFilterOperand).map(normalizePath)
  const otherOperands = operands.filter((operand) => !isFilterOperand(operand))
  // A task runner's `--filter` selects packages, and a test runner's selects names.
  const isNameFilter = (selector: string) =>
    TEST_NAME_FILTER.test(selector) || (!isTask && selector.startsWith('--filter='))
  const options = selectors.filter((selector) => !isNameFilter(selector))
  const isPartial =
    selectors.some((selector) => isNameFilter(selector) || TEST_SUBSET_OPTION.test(selector)) ||
    (operands.length > 0 && TOOLS_WITH_NAME_OPERANDS.test(name)) ||
    selectors.some((selector) => FILE_PATTERN_OPTION.test(selector) && selectsFilesByName(selector.slice(3))) ||
    (paths.length > 0 && paths.every(selectsFilesByName))
  const commonAncestors = getAncestorPaths(name, paths[0] ?? '').filter((ancestor) =>
    paths.every((path) => getAncestorPaths(name, path).includes(ancestor)),
  )
  const supersetIdentities = new Set([
    buildFullRunIdentity(name, otherOperands, options),
    buildCheckIdentity(name, operands, options),
    ...commonAncestors.map((ancestor) => buildCheckIdentity(name, [ancestor, ...otherOperands], options)),
  ])
  supersetIdentities.delete(buildCheckIdentity(name, operands, selectors))
  const individualPaths = paths.length > 1 ? paths.slice(0, MAX_PATHS) : []
  const toScopeTerms = (terms: string[]) =>
    terms.slice(0, MAX_PATHS).map((term) => truncateText(term, MAX_SCOPE_TERM_LENGTH))
  const selectedPaths = (TEST_FILE_NAME.test(name) ? [name] : paths).flatMap(
    (path) => (SOLUTION_FILE.test(path) ? '' : path.replace(/\/?\.\.\.$/, '')) || [],
  )
  return {
    scope: {
      tool: truncateText(name, MAX_SCOPE_TERM_LENGTH),
      isScript: isTask || isProjectProgram(name),
      ...(isPartial && { isPartial }),
      paths: toScopeTerms(selectedPaths),
      filters: toScopeTerms(selectors.filter((selector) => !NON_FILTER_SELECTOR.test(selector))),
    },
    supersetIdentities: [...supersetIdentities],
    subsetIdentities: individualPaths.map((path) => buildCheckIdentity(name, [path, ...otherOperands], selectors)),
  }
}
