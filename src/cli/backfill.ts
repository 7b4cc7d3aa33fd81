// `dsh-exporter backfill`: exports stored sessions as traces and logs, with their original timestamps and the same ids as a live
// export.
import { randomUUID } from 'node:crypto'
import { setImmediate } from 'node:timers/promises'
import { parseArgs } from 'node:util'
import { getResourceAttributes } from '../config/labels.ts'
import { loadTrustedEnv } from '../dsh/environment.ts'
import { resolveDshHome } from '../dsh/store/home.ts'
import { createResourceInfo } from '../export/otlp/resource.ts'
import { createSampler } from '../export/otlp/sampler.ts'
import { resolveOtlpSettings } from '../export/otlp/settings.ts'
import { LOGS_SIGNAL } from '../export/otlp/signals/logs.ts'
import { TRACES_SIGNAL } from '../export/otlp/signals/traces.ts'
import type { SessionTree } from '../replay/session-trees.ts'
import { parseRange } from '../reports/range.ts'
import { parseChoice, UsageError } from '../util/usage-error.ts'
import { VERSION } from '../util/version.ts'
import { assertEndpointIsStatic } from './backfill/destination.ts'
import { writeMetricHistory } from './backfill/metrics/write-history.ts'
import { BackfillProgress } from './backfill/progress.ts'
import { findSessionTrees, INACTIVITY_TIMEOUT_MS, selectTraces } from './backfill/selection.ts'
import { lockSentItems } from './backfill/sent-item-store.ts'
import { replaySpans } from './backfill/spans.ts'
import { SignalUploader } from './backfill/uploader.ts'
import { warn } from './output.ts'
import { loadConfig } from './profile.ts'
import { limitHeapGrowth } from './v8-flags.ts'

export const usage = `Usage: dsh-exporter backfill [SESSION…] [OPTIONS]

Send stored sessions to the OTLP collector as traces and, if logs are enabled, as
log records. A SESSION is an id, the start of one, or a log file; with none, all are
sent. A trace is always sent whole, so a subagent comes with the turn that started it.
What dsh pushed live or an earlier backfill sent to the same collector is skipped.

Options:
  --since WHEN     Only traces that ended since: 2026-12-24, 2026-12-24T09:30Z or 7d
  --profile NAME   The profile whose exporter config applies
  --capture KINDS  Also send these, comma-separated: messages, tools, errors, vcs
  --include-open   Also send a turn that is open in a log written within the last hour
  --resend         Also send what was pushed live or sent by an earlier backfill

With --metrics, write the sessions' metrics as OpenMetrics instead, for import into
Prometheus, VictoriaMetrics or Mimir. What dsh exported live and the last three to five
hours are left out. --since, --profile and --resend apply too, and --include-open adds
what a running dsh has not exported yet.

  --metrics FILE     The file to write
  --live-since WHEN  When dsh-exporter 0.2 began to export metrics, or never
  --until WHEN       The last day or minute to include

Exits with 1 if a span was not accepted or a log could not be read in full.`

const OPTIONS = {
  since: { type: 'string' },
  profile: { type: 'string' },
  capture: { type: 'string' },
  'include-open': { type: 'boolean' },
  resend: { type: 'boolean' },
  metrics: { type: 'string' },
  'live-since': { type: 'string' },
  until: { type: 'string' },
} as const
const PROGRESS_INTERVAL_MS = 2000

export async function run(args: string[]): Promise<number> {
  const { values, positionals } = parseArgs({ args, allowPositionals: true, options: OPTIONS })
  const { metrics } = values
  for (const name of metrics === undefined ? ['live-since', 'until'] : ['capture']) {
    if (name in values)
      throw new UsageError(`--${name} ${metrics === undefined ? 'requires' : 'cannot be used with'} --metrics`)
  }
  if (metrics !== undefined) return writeMetricHistory(metrics, positionals, values)
  const since = Math.max(0, parseRange(values, 'all').from)
  const runningAfter = values['include-open'] ? Infinity : Date.now() - INACTIVITY_TIMEOUT_MS
  const captureKinds =
    values.capture
      ?.split(',')
      .map((kind) => parseChoice('capture', kind.trim(), ['messages', 'tools', 'errors', 'vcs'])) ?? []
  const home = resolveDshHome(process.env)
  limitHeapGrowth()
  assertEndpointIsStatic(home, values.profile)
  const profile = loadConfig(values.profile)
  // All profiles share one session store, so one profile's `capture` setting must not apply to the sessions of another.
  const capture = {
    ...profile.capture,
    messages: captureKinds.includes('messages'),
    tools: captureKinds.includes('tools'),
    errors: captureKinds.includes('errors'),
    vcs: captureKinds.includes('vcs'),
    redact: true,
  }
  const config = { ...profile, capture }
  const otlp = resolveOtlpSettings(config.otlp, loadTrustedEnv(home), warn)
  if (!otlp?.traces && !otlp?.logs) {
    throw new Error(
      'no traces endpoint: set OTEL_EXPORTER_OTLP_ENDPOINT or otlp.endpoint, and keep traces or logs enabled',
    )
  }

  const { sessionTrees, ids, unreadable } = await findSessionTrees(home, positionals, since)
  if (since === 0 && sessionTrees.length + unreadable.length === 0) throw new Error(`no stored sessions in ${home}`)
  using _lock = await lockSentItems(home)
  const identity = { instanceId: randomUUID(), version: VERSION, resource: getResourceAttributes(config) }
  const options = { home, resourceInfo: createResourceInfo(otlp, identity), resend: values.resend === true }
  const spanUploader = otlp.traces && new SignalUploader(TRACES_SIGNAL, otlp.traces, options)
  const logUploader = otlp.logs && new SignalUploader(LOGS_SIGNAL, otlp.logs, options)
  const uploaders = [spanUploader, logUploader].filter((uploader) => uploader !== undefined)
  const sendFullBatches = () => Promise.all(uploaders.map((uploader) => uploader.sendFullBatches()))
  const progress = new BackfillProgress(sessionTrees.flat().length, uploaders)
  const isSampled = createSampler(otlp.traces)
  for (const { reason } of unreadable) progress.reportReadError(reason)

  async function exportSessionTree(sessionTree: SessionTree): Promise<void> {
    const { traces, running } = await selectTraces(sessionTree, { since, ids, runningAfter }, config)
    progress.runningTraceCount += running
    const isSelected = ({ traceId }: { traceId: string }) => traces?.has(traceId) !== false
    const readErrors = await replaySpans(sessionTree, config, {
      onSpan(span, origin) {
        if (isSelected(span) && isSampled(span)) spanUploader?.add(span, span.spanId, origin)
      },
      logs: logUploader && {
        isSampled,
        onRecord(record, origin) {
          if (isSelected(record)) logUploader.add(record, record.id, origin)
        },
      },
      onSessionEnd({ unknownEvents }) {
        progress.readSessionCount++
        progress.unknownEventCount += unknownEvents
      },
      yieldToEventLoop: () => (uploaders.some(({ hasFullBatch }) => hasFullBatch) ? sendFullBatches() : undefined),
    })
    await sendFullBatches()
    for (const readError of readErrors) progress.reportReadError(readError)
  }

  const timer = setInterval(() => progress.printProgress(), PROGRESS_INTERVAL_MS)
  try {
    for (const sessionTree of sessionTrees) {
      if (uploaders.every(({ isAborted }) => isAborted)) break
      await exportSessionTree(sessionTree)
      // Yields to the event loop, so that the progress timer fires even when no request is in flight.
      await setImmediate()
    }
    await Promise.all(uploaders.map((uploader) => uploader.flush()))
  } finally {
    clearInterval(timer)
    for (const uploader of uploaders) uploader.close()
  }
  return progress.printSummary()
}
