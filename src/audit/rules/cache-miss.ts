// Reports requests that paid the uncached price for a prompt that should have been cached. One finding per cause.

import type { CacheMissCause } from '../../session/cache-misses.ts'
import { formatCount } from '../../util/format.ts'
import { CostAccumulator } from '../cost-accumulator.ts'
import type { LiveRule } from './rule.ts'

const CAUSE_DESCRIPTIONS: Record<CacheMissCause, string> = {
  model: 'The model or its reasoning effort had changed.',
  tools: 'The tools, their order or a description had changed.',
  compaction: 'The history had been compacted or pruned.',
  system_prompt: 'The system prompt had changed.',
  idle: 'The session had been idle, and the cache had expired.',
  unknown: 'The log shows no change: the provider may have dropped the prompt, or a gateway sent it elsewhere.',
}

/** A cache miss is the normal result of these, so it indicates no fault. */
const EXPECTED_CAUSES: CacheMissCause[] = ['model', 'compaction', 'idle']

export const cacheMissRule: LiveRule = {
  id: 'cache-miss',
  severities: ['info', 'warning'],
  createEvaluator({ cacheMissTokensInfo, cacheMissTokensWarning }, findingStore) {
    const totalsByCause: Partial<Record<CacheMissCause, CostAccumulator>> = {}
    return {
      onRequest({ cacheMiss: miss }) {
        if (!miss) return
        const totals = totalsByCause[miss.cause] ?? new CostAccumulator()
        totalsByCause[miss.cause] = totals.addRequest(miss.tokens, miss.cost)
        if (totals.tokens < Math.min(cacheMissTokensInfo, cacheMissTokensWarning)) return
        findingStore.raiseFinding({
          severity:
            totals.tokens >= cacheMissTokensWarning && !EXPECTED_CAUSES.includes(miss.cause) ? 'warning' : 'info',
          subject: miss.cause,
          title: `${formatCount(totals.requestCount, 'request')} missed the prompt cache, which wasted ${totals}`,
          detail: CAUSE_DESCRIPTIONS[miss.cause],
        })
      },
    }
  },
}
