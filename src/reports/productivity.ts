// Productivity counts and MCP server totals, shared by the `audit` and `usage` reports.

import type { McpCall, ProductivityCounts } from '../productivity/index.ts'
import type { ReportBlock } from '../render/page.ts'
import { formatCount, formatDuration, formatNumber } from '../util/format.ts'

export interface ReportedProductivity extends ProductivityCounts {
  /** Set if a log was deleted before a report read all of it. */
  isLowerBound?: true
}

export interface McpRow {
  server: string
  calls: number
  failed: number
  durationMs: number
}

export const createEmptyMcpRow = (server: string): McpRow => ({ server, calls: 0, failed: 0, durationMs: 0 })

export function addMcpCall(row: McpRow, { failed, ms = 0 }: McpCall): void {
  row.calls++
  row.failed += Number(failed)
  row.durationMs += ms
}

export const sortServersByCallCount = (rows: McpRow[]) =>
  rows.toSorted((a, b) => b.calls - a.calls || (a.server < b.server ? -1 : 1))

/** Returns an empty array if all counts are 0. */
export function buildProductivityBlocks(counts: ReportedProductivity): ReportBlock[] {
  const { linesAdded, linesRemoved, uncountedEdits, commits, pullRequests, activeMs } = counts
  const prefix = counts.isLowerBound ? '≥' : ''
  const lines = [
    ...(linesAdded + linesRemoved > 0
      ? [`${prefix}${formatNumber(linesAdded)} added, ${prefix}${formatNumber(linesRemoved)} removed`]
      : []),
    ...(uncountedEdits > 0 ? [`${formatCount(uncountedEdits, 'edit')} of unknown size`] : []),
  ]
  const facts: [string, string | undefined][] = [
    ['Lines', lines.join('; ') || undefined],
    ['Commits', commits > 0 ? prefix + formatNumber(commits) : undefined],
    ['Pull requests', pullRequests > 0 ? prefix + formatNumber(pullRequests) : undefined],
    ['Active time', activeMs > 0 ? prefix + formatDuration(activeMs) : undefined],
  ]
  return facts.some(([, value]) => value) ? [{ facts }] : []
}

export function buildMcpBlocks(servers: McpRow[]): ReportBlock[] {
  const rows = servers.map(({ server, calls, failed, durationMs }) => [
    server,
    calls,
    failed,
    { formatted: formatDuration(durationMs) },
  ])
  return rows.length > 0 ? [{ columns: ['MCP server', 'Calls', 'Failed', 'Time'], rows }] : []
}
