// Reports a turn that, including its subagents, reached `costlyTurnTokens` or `costlyTurnCost`. Each such turn raises
// a warning, and the one with the most tokens remains a warning.

import { getTotalTokens } from '../../dsh/stream.ts'
import type { ModelCall } from '../../session/types.ts'
import { formatCount } from '../../util/format.ts'
import { setLruEntry } from '../../util/lru.ts'
import { CostAccumulator } from '../cost-accumulator.ts'
import type { LiveRule } from './rule.ts'

/** Ended turns are retained, because their subagents can outlive them and a replay processes subagents last. */
const MAX_TRACKED_TURNS = 1000

export const costlyTurnRule: LiveRule = {
  id: 'costly-turn',
  severities: ['info', 'warning'],
  createEvaluator({ costlyTurnTokens, costlyTurnCost = Infinity }, findingStore, { subagent }) {
    const totalsByTurn = new Map<number, CostAccumulator>()
    let largestTurn: { turn: number; totals: CostAccumulator } | undefined
    const getTotals = (turn: number) => totalsByTurn.get(turn) ?? new CostAccumulator()
    function recordRequest(turn: number | undefined, { usage, cost }: ModelCall): void {
      if (turn !== undefined && usage) evaluateTurn(turn, getTotals(turn).addRequest(getTotalTokens(usage), cost))
    }
    function evaluateTurn(turn: number, totals: CostAccumulator): void {
      setLruEntry(totalsByTurn, turn, totals, MAX_TRACKED_TURNS)
      if (totals.tokens < costlyTurnTokens && !totals.hasReachedCost(costlyTurnCost)) return
      findingStore.raiseFinding({
        // The parent turn of a subagent has also exceeded the limit, and raises the warning.
        severity: subagent ? 'info' : 'warning',
        subject: `turn-${turn}`,
        title: `Turn ${turn} used ${totals}`,
        detail: `It made ${formatCount(totals.requestCount, 'request')}, those of any subagents included.`,
      })
      const previous = largestTurn ?? { turn, totals }
      largestTurn = totals.tokens >= previous.totals.tokens ? { turn, totals } : previous
      if (previous.turn !== turn)
        findingStore.downgradeFinding(`turn-${largestTurn === previous ? turn : previous.turn}`)
    }
    return {
      onRequest: (call) => recordRequest(call.turn, call),
      onSubagentRequest: recordRequest,
      onSearch: (turn, { cost }) => evaluateTurn(turn, getTotals(turn).addCost(cost)),
    }
  },
}
