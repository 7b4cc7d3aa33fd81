// Simulates each session with an earlier compaction, including the cost of the additional compactions.

import { getCompactionAdvice } from '../../../dsh/cost-advice.ts'
import { AMOUNT_SCALE } from '../../../pricing/money.ts'
import { formatCompactNumber, formatCount } from '../../../util/format.ts'
import { getSharePromptTokens, type ReducedRequest, type SavingsRule } from '../rule.ts'

const THRESHOLD_TOKENS = 200_000
/** The tool definitions, the system prompt, the summary and the recent dialogue that dsh quotes. */
const COMPACTED_TOKENS = 50_000
const SUMMARY_TOKENS = 4000
const MIN_REQUEST_COUNT = 20

const toScaledCost = (tokens: number, rate: number) => tokens * rate * (AMOUNT_SCALE / 1e6)

export function createLongContextsRule(): SavingsRule {
  /** The tokens that the simulated compactions have removed. `sources` identifies the session. */
  const omittedTokensBySession = new WeakMap<ReducedRequest['sources'], number>()
  return {
    kind: 'long_contexts',
    isUpperBound: true,
    onRequest(request, recordSaving) {
      const { provider, inputRate, outputRate = 0, contextWindow = 0, requestedModel: model = request.model } = request
      if (request.purpose !== undefined || !provider || !model || inputRate === undefined) return
      const { cacheReadRate = inputRate } = request
      const actualTokens = request.shares.reduce((sum, share) => sum + getSharePromptTokens(share), 0)
      const promptTokens = actualTokens - request.removedTokens
      const removableTokens = Math.max(0, promptTokens - COMPACTED_TOKENS)
      // An actual compaction has already removed these tokens.
      let omittedTokens = Math.min(omittedTokensBySession.get(request.sources) ?? 0, removableTokens)
      let compactionCost = 0
      if (promptTokens - omittedTokens > THRESHOLD_TOKENS && contextWindow > THRESHOLD_TOKENS) {
        compactionCost =
          toScaledCost(promptTokens - omittedTokens, cacheReadRate) +
          toScaledCost(SUMMARY_TOKENS, outputRate) +
          toScaledCost(COMPACTED_TOKENS, inputRate - cacheReadRate)
        omittedTokens = removableTokens
      }
      omittedTokensBySession.set(request.sources, omittedTokens)
      if (omittedTokens === 0 || contextWindow <= THRESHOLD_TOKENS) return
      const scaledSaving = toScaledCost(omittedTokens, cacheReadRate) - compactionCost
      recordSaving(`${provider}/${model}`, scaledSaving, omittedTokens, actualTokens)
    },
    describeAction(subject, { requests, sessions, maxBaseTokens, lastRequest }) {
      if (requests < MIN_REQUEST_COUNT) return undefined
      const { provider = '', model = '', contextWindow = 0 } = lastRequest
      const threshold = formatCompactNumber(THRESHOLD_TOKENS)
      const thresholdRatio = Number((THRESHOLD_TOKENS / contextWindow).toPrecision(2))
      return {
        action: `Compact ${subject} sessions at ${threshold} tokens`,
        evidence:
          `${formatCount(sessions, 'session')} grew past ${threshold} tokens, up to ${formatCompactNumber(maxBaseTokens)}. ` +
          `Compacting would have shortened ${formatCount(requests, 'request')}; its own cost is deducted.`,
        change: getCompactionAdvice(provider, model, thresholdRatio),
      }
    },
  }
}
