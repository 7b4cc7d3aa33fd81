// The charts of the HTML audit: the timeline of a session, and the waterfall of one turn.

import { formatMoney } from '../../pricing/format.ts'
import { type Chart, type ChartBar, type ChartRow, createTicks } from '../../render/chart.ts'
import type { SpanKind } from '../../session/turn-times.ts'
import { formatDuration, formatNumber } from '../../util/format.ts'
import { describeSpan, formatSpanDuration, formatSpanResult, TIME_KINDS, TIME_LABELS } from './span-format.ts'
import { getSubagentName } from './tables.ts'
import type { ReportedSpan } from './turn-types.ts'
import type { AuditReport } from './types.ts'

interface Interval {
  start: number
  end: number
}

const MAX_PARALLEL_ROWS = 4
const MAX_SUBAGENT_ROWS = 10

const SERIES = [
  ...TIME_KINDS.map((kind, color) => ({ name: kind === 'retry' ? 'Retries and errors' : TIME_LABELS[kind], color })),
  { name: 'Turn' },
]
const TURN_SERIES = TIME_KINDS.length
const ERROR_SERIES = TIME_KINDS.indexOf('retry')

/** The row of each kind of the session's own spans. */
const ROW_LABELS: Record<SpanKind, string> = {
  model: 'Model',
  retry: 'Model',
  compaction: 'Model',
  tool: 'Tool calls',
  subagent: 'Tool calls',
  answer: 'Tool calls',
  approval: 'Approvals',
  harness: 'Harness',
}

const TIME_UNITS = [
  ['h', 3_600_000],
  ['min', 60_000],
  ['s', 1000],
] as const

function createTimeChart(caption: string, rows: ChartRow[], axisEnd: number): Chart {
  const [unitName, unitMs] = TIME_UNITS.find(([, ms]) => axisEnd >= 3 * ms) ?? ['ms', 1]
  return {
    caption,
    series: SERIES,
    rows,
    axisEnd,
    ticks: createTicks(axisEnd, (value) => `${value} ${unitName}`, unitMs),
  }
}

function toInterval({ startedAt = '', durationMs = 0 }: Pick<ReportedSpan, 'startedAt' | 'durationMs'>): Interval {
  const start = Date.parse(startedAt)
  return { start, end: start + durationMs }
}

const toSpanBar = (span: ReportedSpan): ChartBar => ({
  ...toInterval(span),
  series: span.error && span.error.type !== 'unobserved' ? ERROR_SERIES : TIME_KINDS.indexOf(span.kind),
  tooltip: [formatSpanDuration(span), formatSpanResult(span), describeSpan(span)].filter(Boolean).join(', '),
  label: span.purpose ?? span.name,
})

/** Moves `bars` in place onto an axis that starts at 0 and omits the time without any bar. Returns the axis end. */
function removeIdleTime(bars: ChartBar[]): number {
  let idleMs = 0
  let activeUntil = 0
  for (const bar of bars.toSorted((a, b) => a.start - b.start)) {
    idleMs += Math.max(0, bar.start - activeUntil)
    activeUntil = Math.max(activeUntil, bar.end)
    bar.start -= idleMs
    bar.end -= idleMs
  }
  return activeUntil - idleMs
}

/** Puts overlapping `bars`, which are sorted by start, on separate rows. The last row receives any that do not fit. */
function packBars(label: string, bars: ChartBar[]): ChartRow[] {
  const rows: (ChartRow & { end: number })[] = []
  for (const bar of bars) {
    const freeIndex = rows.findIndex(({ end }) => end <= bar.start)
    const index = freeIndex >= 0 ? freeIndex : Math.min(rows.length, MAX_PARALLEL_ROWS - 1)
    const row = rows[index] ?? { label: index === 0 ? label : '', bars: [], end: 0 }
    rows[index] = row
    row.bars.push(bar)
    row.end = Math.max(row.end, bar.end)
  }
  return rows
}

function buildSubagentRows(report: AuditReport, spans: ReportedSpan[]): ChartRow[] {
  const titles = new Map(report.subagentSessions.map(({ id, title }) => [id, title]))
  const groups = [...Map.groupBy(spans, ({ subagentId = '' }) => subagentId)]
  const rows = groups.slice(0, MAX_SUBAGENT_ROWS).map(([id, group]) => ({
    label: [getSubagentName(report, id), titles.get(id)].filter(Boolean).join(': '),
    bars: group.map(toSpanBar),
  }))
  const otherGroups = groups.slice(MAX_SUBAGENT_ROWS)
  if (otherGroups.length === 0) return rows
  const bars = otherGroups.flatMap(([, group]) => group.map(toSpanBar))
  return [...rows, { label: `${formatNumber(otherGroups.length)} more subagents`, bars }]
}

/** Returns undefined unless the report has the spans of all turns. */
export function buildSessionTimeline(report: AuditReport): Chart | undefined {
  const spans = report.spans?.filter(({ startedAt }) => startedAt !== undefined)
  if (!spans?.length) return undefined
  const turnBars = report.turns.map(({ turn, durationMs, cost, error }, index): ChartBar => {
    const { startedAt, prompt = '' } = report.turnDetails[index] ?? {}
    return {
      ...toInterval({ startedAt, durationMs }),
      series: error ? ERROR_SERIES : TURN_SERIES,
      tooltip: `Turn ${turn}, ${formatDuration(durationMs)}, ${formatMoney(cost)}: ${prompt}`,
      label: `${turn}`,
    }
  })
  const { own = [], subagents = [] } = Object.groupBy(spans, ({ subagentId }) => (subagentId ? 'subagents' : 'own'))
  const ownSpansByRow = Map.groupBy(own, ({ kind }) => ROW_LABELS[kind])
  const rows = [
    { label: 'Turns', bars: turnBars },
    ...[...new Set(Object.values(ROW_LABELS))].flatMap((label) =>
      packBars(label, ownSpansByRow.get(label)?.map(toSpanBar) ?? []),
    ),
    ...buildSubagentRows(report, subagents),
  ]
  const axisEnd = removeIdleTime(rows.flatMap(({ bars }) => bars))
  return createTimeChart('Idle time between turns is omitted. Hover over a bar for its details.', rows, axisEnd)
}

export function buildTurnWaterfall(
  report: AuditReport,
  turn: { startedAt: string; durationMs: number },
  spans: ReportedSpan[],
): Chart {
  const value = formatDuration(turn.durationMs)
  const rows: ChartRow[] = [
    { label: 'Turn', value, bars: [{ ...toInterval(turn), series: TURN_SERIES, tooltip: value }] },
    ...spans
      .filter(({ startedAt }) => startedAt !== undefined)
      .map((span) => ({
        label: `${span.subagentId ? `${getSubagentName(report, span.subagentId)} › ` : ''}${describeSpan(span)}`,
        value: formatSpanDuration(span),
        bars: [{ ...toSpanBar(span), label: formatSpanResult(span) }],
      })),
  ]
  const turnStart = Date.parse(turn.startedAt)
  const bars = rows.flatMap((row) => row.bars)
  for (const bar of bars) Object.assign(bar, { start: Math.max(0, bar.start - turnStart), end: bar.end - turnStart })
  return createTimeChart('Time since the start of the turn.', rows, Math.max(...bars.map(({ end }) => end)))
}
