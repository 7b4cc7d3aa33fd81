// The human-readable sections of the audit report, in order of urgency.

import { shortenSessionId } from '../../dsh/session-ids.ts'
import { ESTIMATE_NOTE, formatCost, formatEstimate, formatMoney } from '../../pricing/format.ts'
import type { ReportBlock, ReportSection, TableCell } from '../../render/page.ts'
import { formatCount, formatDuration, formatNumber, formatPercent, formatUtcTime } from '../../util/format.ts'
import { buildMcpBlocks, buildProductivityBlocks } from '../productivity.ts'
import { formatTurnEndReason } from '../turn-end-reason.ts'
import { formatSearchNotes, isCostLowerBound, sumTokens, type UsageTotals } from '../usage-totals.ts'
import { buildTable, buildTruncatedBlocks, getSubagentName, MAX_DISPLAYED_ROWS } from './tables.ts'
import { buildSessionTimeline } from './timeline.ts'
import { buildRankedCallBlocks, buildSingleTurnSections, buildTurnBlocks } from './turn-sections.ts'
import type { AuditReport, DataQuality, FailedCall, ReportedFinding, ToolCountRow, Verdict } from './types.ts'

const MAX_DISPLAYED_FAILURES = 5

export function buildAuditSections(report: AuditReport): ReportSection[] {
  const gaps = { heading: 'Gaps in this report', blocks: buildDataQualityBlocks(report.execution.dataQuality) }
  const sections =
    report.selectedTurn === undefined
      ? buildSessionSections(report).toSpliced(1, 0, gaps)
      : [...buildSingleTurnSections(report), gaps]
  return sections.filter(({ blocks }) => blocks.length > 0)
}

function buildSessionSections(report: AuditReport): ReportSection[] {
  const { signals, clearedSignals } = report
  const timeline = buildSessionTimeline(report)
  return [
    {
      heading: `Session audit: ${report.verdict.summary}`,
      blocks: [...buildVerdictBlocks(report.verdict), buildOverviewBlock(report)],
    },
    { heading: 'Findings', blocks: signals.length > 0 ? buildFindingBlocks(signals) : [{ sentence: 'None.' }] },
    { heading: 'Turns', charts: timeline && [timeline], blocks: buildTurnBlocks(report) },
    { heading: 'Cleared findings', blocks: buildFindingBlocks(clearedSignals) },
    { heading: 'Calls with no result', blocks: buildUnresolvedCallBlocks(report) },
    { heading: 'Failed calls', blocks: buildFailureBlocks(report) },
    { heading: 'Verification', blocks: buildVerificationBlocks(report) },
    { heading: 'Slowest calls', blocks: buildRankedCallBlocks(report, report.slowestCalls) },
    { heading: 'Costliest calls', blocks: buildRankedCallBlocks(report, report.costliestCalls) },
    { heading: 'Output', blocks: buildProductivityBlocks(report.output) },
    { heading: 'Tools', blocks: [...buildToolBlocks(report), ...buildMcpBlocks(report.mcpServers)] },
    { heading: 'Skills', blocks: buildSkillBlocks(report) },
    { heading: 'Subagents', blocks: buildSubagentBlocks(report) },
    { heading: 'Tokens and cost', blocks: buildUsageBlocks(report) },
  ]
}

const formatCostCell = ({ cost, ...counts }: Pick<UsageTotals, 'cost'> & Partial<UsageTotals>): TableCell => ({
  formatted: formatCost(cost, isCostLowerBound(counts) && Object.keys(cost).length > 0),
})

/** Returns the parts of a location such as `subagent 3f2a91c0, turn 2 step 5`. */
const getLocationParts = ({ sessionId, subagentId, subagentName, turn, step }: Partial<ReportedFinding>) => [
  ...(sessionId === undefined ? [] : [`session ${shortenSessionId(sessionId)}`]),
  ...(subagentId === undefined ? [] : [`subagent ${subagentName ?? shortenSessionId(subagentId)}`]),
  ...(turn === undefined ? [] : [`turn ${turn}${step === undefined ? '' : ` step ${step}`}`]),
]

/** Formats labeled counts, omitting those that are 0. */
const formatCounts = (counts: [string, number][]) =>
  counts.flatMap(([label, count]) => (count > 0 ? `${formatNumber(count)} ${label}` : [])).join(', ')

function buildVerdictBlocks({ failedTests, checks }: Verdict): ReportBlock[] {
  const problems = checks.flatMap(({ state, required, reason, remedy }) =>
    remedy && (required || state !== 'missing') ? `${reason} ${remedy}` : [],
  )
  const lines = [...failedTests.map((name) => `Failing test: ${name}`), ...problems]
  return lines.length > 0 ? [{ lines }] : []
}

function buildOverviewBlock({
  session,
  earlierSessions,
  execution,
  total,
  subagentSessions,
}: AuditReport): ReportBlock {
  const { title, startedAt, lastEventAt, durationMs, model, provider } = session
  const { turns, steps, retries, compactions, assistantMessages, turnEndReasons, turnErrors, openTurn } = execution
  const executionCounts = [
    formatCount(turns, 'turn'),
    formatCount(steps, 'step'),
    formatCount(assistantMessages, 'model message'),
  ]
  if (retries > 0) executionCounts.push(formatCount(retries, 'retried request'))
  if (compactions > 0) executionCounts.push(formatCount(compactions, 'compaction'))
  if (subagentSessions.length > 0) executionCounts.push(formatCount(subagentSessions.length, 'subagent'))
  return {
    facts: [
      ['Session', session.id],
      ['Earlier sessions', earlierSessions.map(({ id }) => shortenSessionId(id)).join(', ') || undefined],
      ['Title', title],
      [session.subagent ? 'Subagent of' : 'Forked from', session.parentId],
      ['Directory', session.cwd],
      ['Model', model && provider ? `${model} (${provider})` : model],
      ['Started', startedAt && formatUtcTime(startedAt)],
      ['Last event', lastEventAt && formatUtcTime(lastEventAt)],
      ['Duration', durationMs === undefined ? undefined : formatDuration(durationMs)],
      ['Work', executionCounts.join(', ')],
      [
        'Cost',
        total.prices &&
          formatMoney(total.cost) +
            (isCostLowerBound(total) ? `, and some ${total.unpricedTokens > 0 ? 'tokens' : 'searches'} unpriced` : ''),
      ],
      [
        'Turn endings',
        formatCounts([...Object.entries(turnEndReasons), ['still open', Number(openTurn)]]) || undefined,
      ],
      ['Turn errors', formatCounts(Object.entries(turnErrors)) || undefined],
    ],
  }
}

function buildDataQualityBlocks(quality: DataQuality): ReportBlock[] {
  const { skippedEvents, badLines, corruptFrames, tornTail, unknownEventTypes, incompleteLists } = quality
  const unreadableEventCount = skippedEvents - badLines
  const getMessageIf = (condition: unknown, message: string) => (condition ? message : undefined)
  const facts: [string, string | undefined][] = [
    ['Torn tail', getMessageIf(tornTail, 'the log ends in an unfinished record, which was left out')],
    ['Corrupt', getMessageIf(corruptFrames, `${formatCount(corruptFrames, 'compressed frame')} could not be read`)],
    ['Bad lines', getMessageIf(badLines, `${formatCount(badLines, 'line')} could not be read`)],
    [
      'Bad events',
      getMessageIf(unreadableEventCount, `${formatCount(unreadableEventCount, 'event')} could not be read`),
    ],
    ['Unknown event types', unknownEventTypes.slice(0, MAX_DISPLAYED_ROWS).join(', ') || undefined],
    ['Subagents with no log', quality.missingSubagents.slice(0, MAX_DISPLAYED_ROWS).join(', ') || undefined],
    ...quality.unreadLogs.slice(0, MAX_DISPLAYED_ROWS).map((reason): [string, string] => ['Not read', reason]),
    [
      'No annotations',
      getMessageIf(
        quality.unannotatedSessions,
        `the totals omit titles, auto review and failed compactions in ${formatCount(quality.unannotatedSessions, 'session')}, and ignore gateways and subscriptions`,
      ),
    ],
    ['Lists cut at their limit', incompleteLists.join(', ') || undefined],
  ]
  return facts.some(([, value]) => value) ? [{ facts }] : []
}

const buildFindingBlocks = (list: ReportedFinding[]) =>
  buildTruncatedBlocks(list, (displayedItems) => ({
    notes: displayedItems.map(({ severity, title, detail, rule, ...location }) => ({
      mark: severity,
      headline: title,
      detail,
      source: [rule, ...getLocationParts(location)].join(', '),
    })),
  }))

const buildUnresolvedCallBlocks = (report: AuditReport) =>
  buildTable(
    report.tools.unresolved,
    ['Subagent', 'Turn', 'Started', 'Tool', 'Waiting for', 'Call'],
    (call) => [
      getSubagentName(report, call.subagentId),
      call.turn,
      formatUtcTime(call.startedAt),
      call.name,
      call.approval ? 'approval' : '',
      call.summary ?? '',
    ],
    'Call',
  )

function describeFailure({ approval, exitCode, errorType }: FailedCall): string {
  if (approval) return `approval ${approval}`
  if (errorType === 'nonzero_exit' && exitCode !== undefined) return `exit code ${exitCode}`
  return errorType === '_OTHER' ? 'failed' : errorType.replaceAll('_', ' ')
}

function buildFailureBlocks({ tools }: AuditReport): ReportBlock[] {
  if (tools.failures.length === 0) return []
  const notes = tools.failures.slice(-MAX_DISPLAYED_FAILURES).map((call) => ({
    mark: describeFailure(call),
    headline: call.summary ? `${call.name}: ${call.summary}` : call.name,
    source: getLocationParts(call).join(', '),
    detail: call.failedTests ? `Failing tests: ${call.failedTests.join('; ')}` : call.error,
  }))
  const truncationNote = { sentence: `These are the latest ${MAX_DISPLAYED_FAILURES}. The JSON format lists more.` }
  return [
    { notes, labels: ['Ending', 'Call', 'Error', 'Where'] },
    ...(tools.failures.length > MAX_DISPLAYED_FAILURES ? [truncationNote] : []),
  ]
}

const buildVerificationBlocks = (report: AuditReport) =>
  buildTable(
    report.verification,
    ['State', 'Kind', 'Runs', 'Passed', 'Failed', 'Subagent', 'Command'],
    (row) => [
      row.state,
      row.type,
      row.attempts,
      row.okAttempts,
      row.failedAttempts,
      getSubagentName(report, row.subagentId),
      row.command,
    ],
    'Command',
  )

/** A `run_code` program can succeed although its calls fail, so their outcome is stated too. */
function describeNestedCalls(rows: readonly ToolCountRow[]): string {
  const callCount = rows.reduce((sum, { calls }) => sum + calls, 0)
  const failedCount = rows.reduce((sum, { failed, aborted }) => sum + failed - aborted, 0)
  return callCount === 0
    ? ''
    : ` Programs made ${formatCount(callCount, 'further call')}, of which ${failedCount} failed.`
}

function buildToolBlocks(report: AuditReport): ReportBlock[] {
  const {
    totalCalls,
    successfulCalls,
    failedCalls,
    abortedCalls,
    unresolvedCalls,
    resolvedCalls,
    byTool,
    nestedByTool,
  } = report.tools
  if (totalCalls === 0) return [{ sentence: 'No calls.' }]
  // An aborted call is not counted as failed, consistent with spans and dashboard panels.
  const failed = failedCalls - abortedCalls
  const outcomes = formatCounts([
    ['succeeded', successfulCalls],
    [`failed (${formatPercent(failed / resolvedCalls)})`, failed],
    ['aborted', abortedCalls],
    ['with no result', unresolvedCalls],
  ])
  const toRow = (tool: ToolCountRow) => [tool.name, tool.calls, tool.failed - tool.aborted]
  return [
    { sentence: `${formatCount(totalCalls, 'call')}: ${outcomes}.${describeNestedCalls(nestedByTool)}` },
    ...buildTable(byTool, ['Tool', 'Calls', 'Failed'], toRow),
    ...buildTable(nestedByTool, ['Inside run_code', 'Calls', 'Failed'], toRow),
  ]
}

const buildSkillBlocks = (report: AuditReport) => [
  ...buildTable(report.skills, ['Skill', 'By model', 'By user', 'Tokens', 'Cost', 'Outcomes'], (skill) => [
    skill.name || '(no name)',
    skill.byModel,
    skill.byUser,
    skill.tokens,
    formatCostCell(skill),
    formatCounts([
      ['completed', skill.completed],
      ['failed', skill.failed],
      ['aborted', skill.aborted],
      ['with no result', skill.unobserved],
    ]),
  ]),
  ...buildTable(
    report.skills.filter(({ lastFailure }) => lastFailure),
    ['Skill', 'Last failure'],
    ({ name, lastFailure = '' }) => [name || '(no name)', lastFailure],
  ),
]

/** Lists each subagent whose log was read. If there is none, lists the calls that started subagents instead. */
function buildSubagentBlocks({ subagentSessions, subagents: calls }: AuditReport): ReportBlock[] {
  if (subagentSessions.length > 0) {
    return buildTable(
      subagentSessions,
      ['Subagent', 'Turn', 'Ended', 'Calls', 'Tokens', 'Cost', 'Task'],
      (subagent) => [
        subagent.name ?? subagent.id,
        subagent.turn ?? '',
        formatTurnEndReason(subagent),
        subagent.toolCalls,
        subagent.requests > 0 ? sumTokens(subagent) : '',
        formatCostCell(subagent),
        subagent.title ?? '',
      ],
      'Subagent',
      'Task',
    )
  }
  return buildTable(
    calls,
    ['Turn', 'Tool', 'Call', 'Took', 'Task'],
    (call) => [
      call.turn,
      call.tool,
      call.outcome === 'unobserved' ? 'no result' : call.outcome === '_OTHER' ? 'failed' : call.outcome,
      call.durationMs === undefined ? '' : formatDuration(call.durationMs),
      call.description ?? '',
    ],
    'Task',
  )
}

function buildUsageBlocks({ models, total, tokens, execution, subagentSessions }: AuditReport): ReportBlock[] {
  if (sumTokens(total) === 0) return [{ sentence: 'The log contains no usage data.' }]
  const rows = models.length > 1 ? [...models, { ...total, model: 'Total' }] : models
  const stepsWithoutUsage = execution.steps - (tokens?.stepsWithUsage ?? 0)
  const footnotes = [
    subagentSessions.length + execution.compactions > 0 && 'Subagents and compactions are included.',
    tokens?.reasoningTokens &&
      `The session's own output has ${formatCount(tokens.reasoningTokens, 'token')} of reasoning.`,
    total.prices,
    total.unpricedTokens > 0 && `There is no price for ${formatCount(total.unpricedTokens, 'token')}.`,
    ...formatSearchNotes(total),
    total.estimatedCost && ESTIMATE_NOTE,
    stepsWithoutUsage > 0 && `${formatCount(stepsWithoutUsage, 'step')} logged no usage.`,
  ]
  const columns = ['Model', 'Requests', 'Input', 'Cache read', 'Cache write', 'Output', 'Cost', 'Estimate']
  return [
    ...buildTable(
      rows,
      columns,
      (row) => [
        row.model ?? '(no name)',
        row.requests,
        row.inputTokens,
        row.cacheReadTokens,
        total.cacheWriteTokens > 0 ? row.cacheWriteTokens : '',
        row.outputTokens,
        formatCostCell(row),
        row.estimatedCost ? { formatted: formatEstimate(row.estimatedCost) } : '',
      ],
      'Model',
    ),
    ...(footnotes.some(Boolean) ? [{ sentence: footnotes.filter(Boolean).join(' ') }] : []),
  ]
}
