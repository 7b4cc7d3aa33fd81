// Reads from the session logs what the scrape omits: content (titles, commands) and costs from before the plugin
// started.

import { setImmediate } from 'node:timers/promises'
import type { Config } from '../../config/index.ts'
import type { StoredSession } from '../../dsh/source.ts'
import { getChangeToken } from '../../dsh/store/location.ts'
import { createLogSource } from '../../dsh/store/sessions.ts'
import { getDelegationLabel, getToolTraits, parseShellCall } from '../../dsh/tools.ts'
import type { Money } from '../../pricing/money.ts'
import type { PriceListName } from '../../pricing/types.ts'
import { replaySessionTree } from '../../replay/replay.ts'
import { getSubagentParentId, listSessionTrees, type SessionTree } from '../../replay/session-trees.ts'
import { isCostLowerBound, UsageAccumulator } from '../../reports/usage-totals.ts'
import type { SessionSubscriber } from '../../session/pipeline.ts'
import type { ToolCall } from '../../session/types.ts'
import { truncateText } from '../../util/text.ts'
import { asRecord, getErrorMessage } from '../../util/type-guards.ts'
import type { TopSnapshot } from './snapshot.ts'

export interface SessionLogSummary {
  file: StoredSession['file']
  parentId?: string
  createdAt?: number
  title?: string
  /** The skill loaded most recently in the open turn. */
  skill?: string
  /** The tool call that the agent is waiting on at the end of the log. */
  wait?: { since: number; call: string }
  cost: Money
  priceLists: Set<PriceListName>
  /** Some tokens have no price, or part of the log could not be read. */
  costIsPartial: boolean
}

/** File modification times use a coarser clock than the plugin's start time. */
const CLOCK_TOLERANCE_MS = 60_000
const RETRY_INTERVAL_MS = 1000
/** The delay after a read, as a multiple of the read's duration. It limits CPU usage on a large store. */
const THROTTLE_FACTOR = 3
const MAX_CALL_CHARS = 200

export class SessionLogs {
  /** Sessions by id, for every session tree that has a live agent. A parent precedes its subagents. */
  sessions = new Map<string, SessionLogSummary>()
  /** The error message of the last read, if it failed. */
  problem: string | undefined
  readonly #home: string
  readonly #config: Config
  #lastFingerprint = ''
  #nextReadAt = 0

  constructor(home: string, config: Config) {
    this.#home = home
    this.#config = config
  }

  /** Reads the logs that have changed. Never rejects. */
  async update(snapshot: TopSnapshot): Promise<void> {
    const startTime = performance.now()
    if (startTime < this.#nextReadAt) return
    this.#nextReadAt = Infinity
    try {
      const fingerprint = this.#computeFingerprint(snapshot)
      if (fingerprint !== this.#lastFingerprint) this.sessions = await this.#readSummaries(snapshot)
      this.#lastFingerprint = fingerprint
      this.problem = undefined
    } catch (error) {
      this.problem = getErrorMessage(error)
    }
    this.#nextReadAt = performance.now() + THROTTLE_FACTOR * (performance.now() - startTime)
  }

  /** Returns a value that changes whenever there may be new data to read. Much cheaper than listing the store. */
  #computeFingerprint({ agents }: TopSnapshot): string {
    const changeTokens = Array.from(this.sessions.values(), ({ file }) => file && getChangeToken(file.path))
    const hasMissingLog = agents.some(({ id }) => !this.sessions.has(id))
    return [
      agents.map(({ id }) => id).sort(),
      changeTokens,
      hasMissingLog && Math.floor(Date.now() / RETRY_INTERVAL_MS),
    ].join()
  }

  async #readSummaries({ agents, startedAt }: TopSnapshot): Promise<Map<string, SessionLogSummary>> {
    const sessions = new Map<string, SessionLogSummary>()
    const pendingIds = new Set(agents.map(({ id }) => id))
    const hasPendingSession = (sessionTree: SessionTree) => sessionTree.some(({ info }) => pendingIds.has(info.id))
    // The scrape lists an agent only after an event, so its log was modified after the plugin started.
    for (const sessionTree of listSessionTrees(createLogSource(this.#home), startedAt - CLOCK_TOLERANCE_MS)) {
      for (const session of hasPendingSession(sessionTree) ? sessionTree : []) {
        const cached = this.sessions.get(session.info.id)
        const isCurrent = cached && cached.file?.bytes === session.file?.bytes
        sessions.set(
          session.info.id,
          isCurrent ? cached : await readLogSummary(session, session === sessionTree[0], this.#config),
        )
        pendingIds.delete(session.info.id)
      }
      if (pendingIds.size === 0) break
    }
    return sessions
  }
}

async function readLogSummary(session: StoredSession, isRoot: boolean, config: Config): Promise<SessionLogSummary> {
  const { file, info } = session
  const usage = new UsageAccumulator()
  const summary: SessionLogSummary = {
    file,
    parentId: isRoot ? undefined : getSubagentParentId(session),
    createdAt: info.createdAt,
    cost: usage.cost,
    priceLists: usage.priceLists,
    costIsPartial: false,
  }
  // Replay ends every operation that is open at the end of the log. Those are the operations in progress.
  let openSince: number | undefined
  let skill: string | undefined
  const recordPendingCall = (call: ToolCall | undefined) => {
    if (call && openSince !== undefined) summary.wait = { since: openSince, call: describeToolCall(call) }
  }
  // A nested call ends before its `run_code` call, so it is the one that is recorded.
  const isAwaitedCall = (call: ToolCall) => call.start === openSince || (call.parent ?? call).start === openSince
  const collectSummary: SessionSubscriber = ({ tracker }) => ({
    onActivity(activity) {
      usage.onActivity(activity)
      if (activity.type === 'turn-started') skill = undefined
      else if (activity.type === 'skill-ended' && activity.skill.outcome === 'completed') skill = activity.skill.name
      else if (activity.type === 'approval-ended' && activity.approval.start === openSince)
        recordPendingCall(activity.approval.call)
      else if (activity.type === 'tool-ended' && !summary.wait && isAwaitedCall(activity.call))
        recordPendingCall(activity.call)
    },
    onClosing() {
      summary.title = tracker.title
      summary.skill = tracker.openTurn && skill
      openSince = tracker.wait?.since
    },
  })
  const readErrors = await replaySessionTree([session], [collectSummary], config, {
    yieldToEventLoop: () => setImmediate(),
  })
  summary.costIsPartial = readErrors.length > 0 || isCostLowerBound(usage.counts)
  return summary
}

function describeToolCall({ name, arguments: args }: ToolCall): string {
  const fields = asRecord(args.fields)
  const { command } = parseShellCall(name, fields)
  const task = getToolTraits(name).delegates && getDelegationLabel(fields)
  return truncateText(task || (command ? `${name}: ${command}` : name), MAX_CALL_CHARS)
}
