// Reports a high tool call failure rate. It is only an info, because an agent corrects most isolated failures with its
// next call, and a streak or a loop of failures has its own warning.

import { formatCount } from '../../util/format.ts'
import { isFailedCheck } from '../classify-call.ts'
import type { LiveRule } from './rule.ts'

export const toolFailureRateRule: LiveRule = {
  id: 'tool-failure-rate',
  severities: ['info'],
  createEvaluator({ failureRateWarning, failureRateMinSamples }, findingStore) {
    let resolvedCount = 0
    let failedCount = 0
    return {
      onToolCall(call) {
        if (call.verdict === 'unknown' || call.verdict === 'waited') return
        resolvedCount++
        if (call.verdict === 'failed' && !isFailedCheck(call)) failedCount++
        const isHighRate = failedCount > 0 && failedCount / resolvedCount >= failureRateWarning
        if (resolvedCount < failureRateMinSamples || !isHighRate) return findingStore.clearFinding()
        findingStore.raiseFinding({
          severity: 'info',
          // The report has the only percentage, which also counts failing checks.
          title: `The tool failure rate is high: ${formatCount(failedCount, 'call')} failed`,
          detail: 'Failing checks, searches with no match, polls and aborted calls are not failures here.',
        })
      },
    }
  },
}
