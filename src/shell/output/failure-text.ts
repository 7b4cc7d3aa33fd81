// Recognizes failure text that is not specific to a runner.

/**
 * A count of failures or errors, as in a custom reporter's summary or in output that a pipeline has reformatted. The
 * `prose` group matches if a sentence continues after it, as in `3 failed attempts`.
 */
const FAILURE_COUNT =
  /(?<![\w.:=/-])[1-9]\d{0,5} (?:fail(?:ed|ing|ures?)?|FAILURES?|(?<errors>errors?))\b(?:\([sS]\))?(?:(?=$| ?[,|)]|\.$| --| in \d| found\b| \((?!\d+ fixed))|(?<prose>.))|(?:[ℹ#] fail |\b[Ff]ail(?:ed|ures)?(?:: ?|=))[1-9]\d{0,5}(?=$|[ ,])|\bfailed [1-9]\d{0,5}$/gm

/** The line that a custom reporter prints for a failing test. */
const FAILED_TEST_LINE = /^\[?FAIL(?:ED)?\]?[: ]/gm

const ERROR_MESSAGE =
  /\bFAIL|^Traceback |Error:|^error\b|^panic: |command not found|CommandNotFoundException|^zsh:\d+: no such file/m

/** If the output ends with a count of zero, the earlier counts may be output of the code under test. */
const listSummaryCounts = (text: string) =>
  text.trimEnd().endsWith(', 0 failed') ? [] : [...text.matchAll(FAILURE_COUNT)].filter(({ groups }) => !groups?.prose)

export const hasFailureCount = (text: string) => listSummaryCounts(text).length > 0

/** Ignores a count of errors, which may be errors in the tool's configuration. */
export const hasFailedTestCount = (text: string) => text.matchAll(FAILURE_COUNT).some(({ groups }) => !groups?.errors)

/** Returns the offset of a custom reporter's last failure count or, without one, of its last failing test. */
export const findCustomFailure = (text: string) =>
  (listSummaryCounts(text).at(-1) ?? [...text.matchAll(FAILED_TEST_LINE)].at(-1))?.index

/** Returns whether `text` may show a failure. This is too weak for a verdict, but it prevents `showsNoFailure`. */
export const mayShowFailure = (text: string) => ERROR_MESSAGE.test(text) || text.search(FAILURE_COUNT) >= 0
