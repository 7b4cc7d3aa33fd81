// The schema of the runner tables, which describe what each tool prints when it passes or fails.
//
// Patterns are anchored to the start of a line. They match normalized output: no colors, indentation or blank lines,
// and consecutive whitespace collapsed to one space.

import type { CheckKind } from '../../types.ts'

export interface RunnerTableEntry {
  /** Tool names, as in `ParsedCheck.tool`. Omitted for a task runner, whose output includes that of other tools. */
  tools?: string[]
  /** The kind of script or task whose output is matched against this runner. If omitted, it applies only to `tools`. */
  kind?: CheckKind | 'any'
  /** The kind of check that a failure implies, if `kind` does not name one. The default is `build`. */
  impliedKind?: CheckKind
  /** The summary of a test run that failed. */
  failedSummary?: RegExp[]
  /** Other lines that only a failing run prints. */
  failed?: RegExp[]
  /** What a run, or one package of it, prints if it has no tests. */
  noTests?: RegExp[]
  /** The complete summary of a passing run, covering every line that could report a failure. */
  passed?: RegExp[]
  /** The runner prints one summary per package or program, so a passing summary does not apply to later ones. */
  hasMultipleSummaries?: true
  /** A failure may appear anywhere, so a pass requires the complete output. */
  requiresFullOutput?: true
  /** Some failures, such as an interrupt or insufficient coverage, appear only on the line before a passing summary. */
  requiresPrecedingLine?: true
  /** A failure takes precedence over a later passing summary. */
  isFailureFinal?: true
}

/** A table entry with anchored patterns. `failed` includes `failedSummary`. */
export interface RunnerSpec extends Omit<RunnerTableEntry, 'failedSummary'> {
  failed: RegExp[]
}
