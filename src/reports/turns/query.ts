// Ranks the turns of all sessions by time or cost.

import type { SessionIndex } from '../../index/session-index.ts'
import { IN_RANGE } from '../../index/sql.ts'
import { AMOUNT_SCALE, type CurrencyAmounts, getCostSortKey } from '../../pricing/money.ts'
import { queryReportMetadata } from '../metadata.ts'
import type { ReportData, ReportOptions } from '../report.ts'
import type { TurnEndReason } from '../turn-end-reason.ts'

export interface RankedTurn extends TurnEndReason {
  sessionId: string
  title?: string
  turn: number
  startedAt: string
  model?: string
  durationMs: number
  /** `durationMs` without the waits for an approval or an answer. */
  activeMs: number
  /** Includes the turn's subagents. Absent unless every token is priced, in one currency. */
  cost?: CurrencyAmounts
}

export const TURN_RANKINGS = {
  duration: { label: 'duration', getScore: (row: RankedTurn) => row.durationMs },
  'active-time': { label: 'active time', getScore: (row: RankedTurn) => row.activeMs },
  cost: { label: 'cost', getScore: (row: RankedTurn) => getCostSortKey(row.cost ?? {}) },
}

export interface TurnsOptions extends ReportOptions {
  by: keyof typeof TURN_RANKINGS
  showAllRows: boolean
}

export type TurnsReport = ReportData<RankedTurn, { turns: number }>

interface IndexedTurn extends Omit<RankedTurn, 'sessionId' | 'title' | 'startedAt' | 'cost'> {
  tree: number
  start: number
  currency?: string
  scaledCost: number
}

/** A subagent's turns are part of the root session's turn. */
const ROOT_TURNS = `
  SELECT tree, turn, time - durationMs AS start, model, ending, iif(ending = 'error', errorType, NULL) AS errorType,
    durationMs, durationMs - approvalMs - answerMs AS activeMs, currency, cost AS scaledCost
  FROM turns JOIN sessions USING (tree, session) WHERE ${IN_RANGE} AND session = 0 ORDER BY time DESC, id`

export function queryRankedTurns(index: SessionIndex, { by, range }: TurnsOptions): TurnsReport {
  const rows = index
    .query<IndexedTurn>(ROOT_TURNS)
    .map(({ tree, start, currency, scaledCost, ...fields }): RankedTurn => {
      const { id, title } = index.getSession({ tree, session: 0 })
      const cost = currency ? { [currency]: scaledCost / AMOUNT_SCALE } : undefined
      return { sessionId: id, title, startedAt: new Date(start).toISOString(), ...fields, cost }
    })
  const { getScore } = TURN_RANKINGS[by]
  rows.sort((a, b) => getScore(b) - getScore(a))
  return { schemaVersion: 1, rows, total: { turns: rows.length, ...queryReportMetadata(index, range, 'hasTurn') } }
}
