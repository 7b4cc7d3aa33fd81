// Identifies test files by path, and counts the tests and skips in a code fragment.

import { MAX_PATH_LENGTH } from '../shell/paths.ts'

const TEST_FILE =
  /(?:[._-](?:tests?|spec)\.\w+|(?:^|\/)tests?(?:_[^/]*)?\.\w+|\w(?:Tests?|Spec|IT)\.(?:java|kt|scala|cs|php|swift)|\.bats)$/
const TEST_DIRECTORY = /(?:^|\/)(?:tests?|__tests__|spec)\//
const SOURCE_EXTENSION = /\.(?:[cm]?[jt]sx?|py|rs|go|rb|php|java|kt|cs|c|cc|cpp)$/

export const isTestFile = (path: string) =>
  TEST_FILE.test(path) && !/\.(?:log|out|txt|json|xml|md|db|ya?ml)$/.test(path)

/** Rust keeps tests in source files, and some projects use arbitrary file names inside a test directory. */
export const mayContainTests = (path: string) =>
  path.length <= MAX_PATH_LENGTH &&
  (isTestFile(path) || (TEST_DIRECTORY.test(path) && SOURCE_EXTENSION.test(path)) || path.endsWith('.rs'))

/** Matches `patterns` only at the start of a line, so a commented-out test is not counted. */
const createLineStartPattern = (...patterns: RegExp[]) =>
  new RegExp(`^[ \\t]*(?:${patterns.map(({ source }) => source).join('|')})`, 'gm')

const TEST_DECLARATION = createLineStartPattern(
  /(?:x?it|x?test|Deno\.test)(?:\.(?:skip|only|todo|fixme|failing|concurrent|serial))*(?:\(| ['"])/,
  /(?:async )?def test_?\w*|func [Tt]est\w*\(|(?:public )?function test/,
  /#\[(?:\w+::)?test\b|@[Tt]est\b|\[(?:Fact|Test|TestMethod)\b|TEST(?:_F|_CASE)?\(/,
)
const SKIP_MARKER = createLineStartPattern(
  /x(?:it|test|describe|context)\b|(?:it|test|describe|suite|this|t)\.(?:skip|todo|fixme|failing)\b/,
  /(?:(?:it|test|describe|suite)\([^\n{]{0,200}\{ ?)?(?:skip|todo|ignore): (?:true|['"])/,
  /@(?:pytest\.mark\.(?:skip|xfail)|unittest\.(?:skip|expectedFailure)|skip\b)|(?:pytest\.(?:skip|xfail)|self\.skipTest)\(/,
  /pytestmark = .*skip|t\.Skip(?:f|Now)?\(|#\[ignore\b|@(?:Disabled|Ignore)\b|\[Ignore\b|\[\w+\(Skip ?=/,
  /(?:skip|pending)(?: ['"]|\(|$)|\$this->markTest(?:Skipped|Incomplete)|GTEST_SKIP|TEST(?:_F)?\(\w+, ?DISABLED_/,
)
/** One parameterized test can replace many tests. */
const PARAMETERIZED_TEST = /\.each\b|\.for\(|parametrize|ParameterizedTest|\[Theory|t\.Run\(|rstest/

export interface TestCount {
  tests: number
  skips: number
  hasTable: boolean
}

export function countTests(code: string): TestCount {
  return {
    tests: code.match(TEST_DECLARATION)?.length ?? 0,
    skips: code.match(SKIP_MARKER)?.length ?? 0,
    hasTable: PARAMETERIZED_TEST.test(code),
  }
}

const TEST_COUNT = /\b(?:\d{1,6} passed|Ran \d{1,6} tests?)\b/
const SKIPPED_TESTS = /skip|ignored|pending|todo|xfail|expected failure|disabled/i

/** Returns whether `output` has a count of tests, and mentions no skipped test. */
export const showsNoSkippedTest = (output: string) => TEST_COUNT.test(output) && !SKIPPED_TESTS.test(output)
