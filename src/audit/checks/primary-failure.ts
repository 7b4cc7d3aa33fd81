// Selects the one failing check that raises a warning. Several failing checks usually have one cause, and the verdict
// lists each kind that fails.

import { PERSISTENT_WARNING_FACTOR } from '../limits.ts'
import type { ResolvedCheck } from './resolver.ts'

/** Lower is more significant: a run in the audited working tree, then a whole suite. */
const getRank = ({ isExternal, isPartial, coveredBy = [] }: ResolvedCheck) =>
  (isExternal ? 4 : 0) + (isPartial ? 2 : 0) + (coveredBy.length > 0 ? 1 : 0)

/** Returns the most significant of the `checks` that fail, and the latest of several such checks. */
export const findPrimaryFailure = (checks: readonly ResolvedCheck[]): ResolvedCheck | undefined =>
  checks.filter(({ state }) => state === 'failed').sort((a, b) => getRank(a) - getRank(b) || b.time - a.time)[0]

/** Returns whether `check` has failed `minCount` times in a row, or several times as often if its failure is tentative. */
export const isRepeatedFailure = ({ failureCount, isTentative }: ResolvedCheck, minCount: number) =>
  failureCount >= minCount * (isTentative ? PERSISTENT_WARNING_FACTOR : 1)
