// Reports a check that has failed several times since it last passed, while it still fails.

import { formatCount } from '../../util/format.ts'
import { isRepeatedFailure } from '../checks/primary-failure.ts'
import type { LiveRule } from './rule.ts'
import { describeFailure } from './verification-failed.ts'

export const verificationRepeatedFailureRule: LiveRule = {
  id: 'verification-repeated-failure',
  severities: ['warning'],
  createEvaluator: ({ consecutiveVerificationFailuresWarning }, findingStore) => ({
    onCheckUpdated(check) {
      const { key, command, state, failureCount } = check
      if (state !== 'failed') findingStore.clearFinding(key)
      else if (isRepeatedFailure(check, consecutiveVerificationFailuresWarning)) {
        const title = `${describeFailure(check)} ${formatCount(failureCount, 'time')} in a row`
        findingStore.raiseFinding({ severity: 'warning', key, subject: command, title, detail: command })
      }
    },
  }),
}
