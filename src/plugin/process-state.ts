// Everything that outlives a plugin instance. A config reload stops one instance, and passes this state to the next.

import type { SessionInfo } from '../dsh/events.ts'
import { UnloggedRequests } from '../live/unlogged-requests.ts'
import type { TrackerState } from '../session/session-tracker.ts'
import { createBoundedHistory } from '../session/turn-history.ts'
import { StoppedInstances } from '../signals/metrics/stopped-instances.ts'
import { ExitHooks } from './exit-hooks.ts'

export class ProcessState {
  /** Keeps a subagent linked to its parent after a reload in mid-turn. */
  readonly turnHistory = createBoundedHistory()
  /** The active skill, the request in flight and the cache miss detector of each dsh session object. */
  readonly trackerStates = new WeakMap<object, TrackerState>()
  /** The equivalent of `turnHistory` for the usage recorders, which receive the events separately. */
  readonly usageTurnHistory = createBoundedHistory()
  /** The usage recorder's active skill for each dsh session object. */
  readonly usageSkillStates = new WeakMap<object, Pick<TrackerState, 'skill'>>()
  /** The requests outside the agent loop that are in flight. */
  readonly unloggedRequests = new UnloggedRequests()
  /** The latest sessions by id, because a request names only the id, and can end after its session is disposed of. */
  readonly knownSessions = new Map<string, SessionInfo>()
  /** The final totals of earlier instances, which are still scraped. */
  readonly stoppedInstances = new StoppedInstances()
  /** The final exports of earlier instances, which the process exit awaits. */
  readonly pendingShutdowns = new Set<Promise<void>>()
  /** Aborted and replaced when the plugin is unloaded, which limits the time left for `pendingShutdowns`. */
  exitController = new AbortController()
  /** The hooks of the running instance, and of earlier instances whose final export is in progress. */
  readonly exitHooks = new ExitHooks()
}
