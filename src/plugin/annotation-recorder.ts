// Turns the annotator's entries into records, and keeps each session's current period. Loaded at the first entry.

import type { AnnotationRecord, LiveExport, PeriodFacts } from '../annotations/records.ts'
import { AnnotationWriter } from '../annotations/writer.ts'
import type { Config } from '../config/index.ts'
import { readRepositoryFacts } from '../config/repository.ts'
import { getDshVersion } from '../dsh/host-services.ts'
import { resolveDshHome } from '../dsh/store/home.ts'
import { getDestinationId } from '../export/otlp/destination.ts'
import { type BatchSignalName, SIGNAL_NAMES } from '../export/otlp/options.ts'
import { pruneUnusedOutbox } from '../export/otlp/outbox/prune-unused.ts'
import { MAX_SESSIONS } from '../live/limits.ts'
import type { TurnHistoryStore } from '../session/turn-history.ts'
import { setLruEntry } from '../util/lru.ts'
import { getOrCreate } from '../util/maps.ts'
import { createWarnOnce } from '../util/once.ts'
import { getErrorMessage } from '../util/type-guards.ts'
import type { PluginInstance } from './instance.ts'
import { UsageRecorder, type UsageSource } from './usage-recorder.ts'
import { warn } from './warn.ts'

export type RecorderEntry = { sessionId: string; time: number } & (
  | { kind: 'active'; directory: string | undefined; isTurnStart: boolean }
  | { kind: 'closed' }
  | { kind: 'events'; source: UsageSource; rawEvents: readonly unknown[] }
  | { kind: 'record'; record: AnnotationRecord }
)

type RepositoryFacts = Pick<PeriodFacts, 'repository' | 'branch'>

interface RecordedPeriod extends RepositoryFacts {
  sessionId: string
  start: number
}

/** A change of the exports is recorded in this many of the latest periods. */
const MAX_AMENDED_PERIODS = 10_000

export class AnnotationRecorder {
  readonly #writer: AnnotationWriter
  readonly #facts: PeriodFacts
  readonly #getProject: Config['getProject']
  readonly #usageTurnHistory: TurnHistoryStore
  readonly #usageRecorders = new WeakMap<UsageSource, UsageRecorder>()
  readonly #openPeriods = new Map<string, RecordedPeriod>()
  /** The periods, open or closed, since each signal last lost an item. */
  readonly #pushedPeriods: Record<BatchSignalName, RecordedPeriod[]> = { traces: [], logs: [] }
  /** The periods, open or closed, that no scrape has followed. */
  readonly #unscrapedPeriods: RecordedPeriod[] = []

  constructor({ config, env, otlp, headless, processState }: PluginInstance) {
    this.#usageTurnHistory = processState.usageTurnHistory
    this.#getProject = config.getProject
    const warnOnce = createWarnOnce(warn)
    this.#writer = new AnnotationWriter(resolveDshHome(env), (error) =>
      warnOnce(`cannot write session annotations, so reports omit some requests: ${getErrorMessage(error)}`, 'disk'),
    )
    if (!otlp?.outboxHome) void pruneUnusedOutbox(resolveDshHome(env), warn)
    const exports = SIGNAL_NAMES.flatMap((signal): LiveExport[] => {
      const destination = otlp?.[signal]
      return destination ? [{ signal, destination: getDestinationId(destination) }] : []
    })
    const pid = headless && !config.listen ? undefined : process.pid
    this.#facts = { dshVersion: getDshVersion(), observesRequests: config.observeRequests, exports, pid }
  }

  onEntry(entry: RecorderEntry): void {
    const { sessionId, time } = entry
    const period = this.#openPeriods.get(sessionId)
    if (entry.kind === 'record') this.#writer.appendRecord(sessionId, entry.record)
    else if (entry.kind === 'events') this.#recordUsage(entry.source, entry.rawEvents, time)
    else if (entry.kind === 'closed') this.#closePeriod(period, time)
    else if (period && !entry.isTurnStart) this.#extendPeriod(period, time)
    else {
      const facts = readRepositoryFacts(entry.directory)
      if (period && period.repository === facts.repository && period.branch === facts.branch)
        this.#extendPeriod(period, time)
      else {
        this.#closePeriod(period, time - 1)
        this.#openPeriod({ sessionId, start: time, ...facts })
      }
    }
  }

  /** Counters are cumulative, so a scrape exports the earlier periods too. */
  onScraped(): void {
    for (const { sessionId, start } of this.#unscrapedPeriods.splice(0)) {
      const record = { time: start, start, signal: 'metrics', destination: 'scrape' }
      this.#writer.appendRecord(sessionId, { type: 'export', ...record })
    }
  }

  /** The sessions of the lost items are not known, so no period so far counts as exported. */
  onItemsLost(lostSignal: BatchSignalName): void {
    const liveExport = this.#facts.exports.find(({ signal }) => signal === lostSignal)
    if (!liveExport) return
    for (const { sessionId, start } of this.#pushedPeriods[lostSignal].splice(0))
      this.#writer.appendRecord(sessionId, { type: 'export', time: start, start, ...liveExport, isLost: true })
  }

  closeAllPeriods(time: number): void {
    for (const period of this.#openPeriods.values()) this.#closePeriod(period, time)
  }

  flushSync(): void {
    this.#writer.flushSync()
  }

  #recordUsage(source: UsageSource, rawEvents: readonly unknown[], time: number): void {
    const { info, root } = source
    const createRecorder = () => new UsageRecorder(source, this.#usageTurnHistory, time)
    const items = getOrCreate(this.#usageRecorders, source, createRecorder).pushEvents(rawEvents)
    if (items.length === 0) return
    const project = this.#getProject(info.cwd) ?? this.#getProject(root?.cwd)
    const id = Math.random().toString(36).slice(2)
    this.#writer.appendRecord(info.id, {
      type: 'usage',
      time,
      id,
      sessionId: info.id,
      createdAt: info.createdAt,
      rootId: root?.id,
      project,
      items,
    })
  }

  #openPeriod(period: RecordedPeriod): void {
    const { sessionId, start, ...facts } = period
    setLruEntry(this.#openPeriods, sessionId, period, MAX_SESSIONS)
    for (const periods of [...Object.values(this.#pushedPeriods), this.#unscrapedPeriods])
      if (periods.push(period) > MAX_AMENDED_PERIODS) periods.shift()
    this.#writer.appendRecord(sessionId, { type: 'period', time: start, ...this.#facts, ...facts })
  }

  #extendPeriod(period: RecordedPeriod, time: number): void {
    setLruEntry(this.#openPeriods, period.sessionId, period, MAX_SESSIONS)
    this.#writer.appendRecord(period.sessionId, { type: 'checkpoint', time, start: period.start })
  }

  #closePeriod(period: RecordedPeriod | undefined, time: number): void {
    if (!period) return
    this.#openPeriods.delete(period.sessionId)
    this.#writer.appendRecord(period.sessionId, { type: 'checkpoint', time, start: period.start, isClosed: true })
  }
}
