// Reports consecutive failed tool calls. The warning becomes an info when a call succeeds, unless the streak was long.

import { formatCount } from '../../util/format.ts'
import { FailureStreak } from '../failure-streak.ts'
import { PERSISTENT_WARNING_FACTOR } from '../limits.ts'
import type { LiveRule } from './rule.ts'

export const consecutiveToolFailuresRule: LiveRule = {
  id: 'consecutive-tool-failures',
  severities: ['info', 'warning'],
  createEvaluator({ consecutiveFailuresWarning }, findingStore) {
    const streak = new FailureStreak()
    let longestStreak = 0
    let hasLoop = false
    const isShort = () => longestStreak < consecutiveFailuresWarning * PERSISTENT_WARNING_FACTOR
    return {
      onPrompt() {
        streak.resetLength()
      },
      onToolCall(call) {
        if (call.verdict === 'succeeded') {
          hasLoop = false
          if (isShort()) findingStore.downgradeFinding()
        }
        if (!streak.addCall(call) || streak.length < consecutiveFailuresWarning) return
        longestStreak = Math.max(longestStreak, streak.length)
        // A loop inside the streak has its own warning.
        hasLoop ||= findingStore.inLoop
        findingStore.raiseFinding({
          severity: hasLoop ? 'info' : 'warning',
          isRecoverable: isShort(),
          title: `${formatCount(longestStreak, 'tool call')} failed in a row`,
          detail: `The last was a call of ${call.name}.`,
        })
      },
    }
  },
}
