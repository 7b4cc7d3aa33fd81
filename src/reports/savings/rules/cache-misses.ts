// Cache misses whose cause the user controls.

import { CACHE_MISS_ADVICE } from '../../../dsh/cost-advice.ts'
import { formatCompactNumber, formatCount } from '../../../util/format.ts'
import type { SavingsRule } from '../rule.ts'

const MIN_MISS_COUNT = 3

const AVOIDABLE_CAUSE_PHRASES: Record<keyof typeof CACHE_MISS_ADVICE, string> = {
  model: 'a change of model',
  tools: 'a change of tools',
  system_prompt: 'a change of system prompt',
  idle: 'a break',
}

const isAvoidableCause = (cause: string): cause is keyof typeof CACHE_MISS_ADVICE => cause in CACHE_MISS_ADVICE

export const createCacheMissesRule = (): SavingsRule => ({
  kind: 'cache_misses',
  isUpperBound: true,
  onRequest({ missCause = '', missTokens = 0, missCost = 0, removedUncachedTokens }, recordSaving) {
    const tokens = missTokens - removedUncachedTokens
    if (isAvoidableCause(missCause) && tokens > 0) recordSaving(missCause, missCost * (tokens / missTokens), tokens)
  },
  describeAction(cause, { requests, sessions, tokens }) {
    if (!isAvoidableCause(cause) || requests < MIN_MISS_COUNT) return undefined
    return {
      action: `Avoid cache misses after ${AVOIDABLE_CAUSE_PHRASES[cause]}`,
      evidence:
        `${formatCount(requests, 'request')} in ${formatCount(sessions, 'session')} resent ` +
        `${formatCompactNumber(Math.round(tokens))} tokens at the uncached price.`,
      change: CACHE_MISS_ADVICE[cause],
    }
  },
})
