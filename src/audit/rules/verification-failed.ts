// Reports a check whose failure is the latest evidence about it. The finding is an info during the turn, and a warning
// if the turn ends with the check as the primary failure, unless `verification-repeated-failure` already has a warning.

import type { Severity } from '../../session/types.ts'
import { setLruEntry } from '../../util/lru.ts'
import { findPrimaryFailure, isRepeatedFailure } from '../checks/primary-failure.ts'
import type { ResolvedCheck } from '../checks/resolver.ts'
import { MAX_SUBJECTS } from '../limits.ts'
import type { LiveRule } from './rule.ts'

/** Returns the start of a finding's title, such as "A test run failed". */
export const describeFailure = ({ kinds }: ResolvedCheck) => `A ${kinds.length > 1 ? 'check' : kinds[0]} run failed`

export const describeUnconfirmedFailure = (check: ResolvedCheck) => ({
  severity: 'info' as const,
  title: `${describeFailure(check)}, and the log does not show whether it still fails`,
})

export const verificationFailedRule: LiveRule = {
  id: 'verification-failed',
  severities: ['info', 'warning'],
  createEvaluator({ consecutiveVerificationFailuresWarning }, findingStore) {
    const failingChecks = new Map<string, ResolvedCheck>()
    let isTurnOpen = true
    const raiseFailure = (check: ResolvedCheck, severity: Severity) =>
      findingStore.raiseFinding({
        severity,
        key: check.key,
        subject: check.command,
        title: describeFailure(check),
        detail: check.command,
        ...(check.state !== 'failed' && describeUnconfirmedFailure(check)),
      })
    function warnOfPrimaryFailure() {
      const checks = [...failingChecks.values()].filter(({ state }) => state === 'failed')
      if (checks.some((check) => isRepeatedFailure(check, consecutiveVerificationFailuresWarning))) return
      const primaryFailure = findPrimaryFailure(checks.filter(({ isTentative }) => !isTentative))
      if (primaryFailure) raiseFailure(primaryFailure, 'warning')
    }
    return {
      onTurnStarted() {
        isTurnOpen = true
      },
      onCheckUpdated(check) {
        if (check.failureCount === 0) {
          failingChecks.delete(check.key)
          findingStore.clearFinding(check.key)
        } else if (raiseFailure(check, 'info')) {
          setLruEntry(failingChecks, check.key, check, MAX_SUBJECTS)
          // A background job can end after its turn.
          if (!isTurnOpen && check.state === 'failed') warnOfPrimaryFailure()
        }
      },
      onTurnEnded() {
        isTurnOpen = false
        warnOfPrimaryFailure()
      },
    }
  },
}
