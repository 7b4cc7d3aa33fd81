// Tool results that a lower limit would have truncated.

import { LARGE_RESULT_LENGTH } from '../../../dsh/context-messages.ts'
import { isFileReadTool, LARGE_READS_ADVICE, LARGE_RESULTS_ADVICE } from '../../../dsh/cost-advice.ts'
import { selectRollup } from '../../../index/rollup.ts'
import { toolCallsRollup } from '../../../index/rollups.ts'
import type { TimeRange } from '../../../util/calendar.ts'
import { formatCompactNumber, formatNumber } from '../../../util/format.ts'
import { removeShare, type SavingsContext, type SavingsRule } from '../rule.ts'

/** The agent is assumed to fetch the rest of the omitted text anyway. */
const AVOIDED_FRACTION = 0.5
const MIN_RESULT_COUNT = 3
const MAX_LISTED_TOOLS = 3

const selectLargeResultCounts = (range: TimeRange) => `
  SELECT tool, total(rowCount) AS count FROM ${selectRollup(toolCallsRollup, range)}
  WHERE isLargeResult AND NOT isNested AND tool NOT NULL
  GROUP BY tool ORDER BY count DESC, tool`

/** One action for each dsh setting. */
const getSubject = (tool: string | undefined) => (isFileReadTool(tool) ? 'read' : 'other')

export const createLargeResultsRule = ({ index, range }: SavingsContext): SavingsRule => ({
  kind: 'large_results',
  onRequest(request, recordSaving) {
    for (const share of request.shares) {
      const { part, tool } = request.sources[share[0]] ?? {}
      if (part === 'excess') recordSaving(getSubject(tool), ...removeShare(request, share, AVOIDED_FRACTION))
    }
  },
  describeAction(subject, { tokens }) {
    const tools = index
      .query<{ tool: string; count: number }>(selectLargeResultCounts(range))
      .filter(({ tool }) => getSubject(tool) === subject)
    const resultCount = tools.reduce((sum, { count }) => sum + count, 0)
    if (resultCount < MIN_RESULT_COUNT) return undefined
    const toolList = tools.slice(0, MAX_LISTED_TOOLS).map(({ tool, count }) => `${tool}: ${formatNumber(count)}`)
    return {
      action: subject === 'read' ? 'Limit the size of file reads' : 'Limit the size of tool results',
      evidence:
        `${formatNumber(resultCount)} results had over ${formatNumber(LARGE_RESULT_LENGTH)} characters (${toolList.join(', ')}). ` +
        `Sending and resending the excess took ${formatCompactNumber(Math.round(tokens / AVOIDED_FRACTION))} tokens, of which half is counted as avoidable.`,
      change: subject === 'read' ? LARGE_READS_ADVICE : LARGE_RESULTS_ADVICE,
    }
  },
})
