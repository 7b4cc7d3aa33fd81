// Extracts the usage of logged requests from a session's events, so that it remains if the log is deleted before a
// report reads it. Uses the same tracker as the reports, so that both record the same requests at the same times.

import type { RecordedUsage } from '../annotations/records.ts'
import { parseEvent } from '../dsh/adapter.ts'
import { type RequestState, toRequestEvents } from '../dsh/agent-services.ts'
import type { SessionInfo } from '../dsh/events.ts'
import { CacheMissDetector } from '../session/cache-misses.ts'
import { isSearchBilled } from '../session/searches.ts'
import { SessionTracker, type TrackerState } from '../session/session-tracker.ts'
import { SubagentLinker } from '../session/subagent-linker.ts'
import type { TurnHistoryStore } from '../session/turn-history.ts'
import type { Activity } from '../session/types.ts'

/** One opening of a session. */
export interface UsageSource {
  info: SessionInfo
  /** Undefined unless the session is a subagent. */
  root: Pick<SessionInfo, 'id' | 'cwd'> | undefined
  /** The request state before the first event. */
  requestState: RequestState
  /** Shared with the session's recorder in the next plugin instance. */
  skillState: Pick<TrackerState, 'skill'>
}

export class UsageRecorder {
  readonly #items: RecordedUsage[] = []
  readonly #source: UsageSource
  readonly #tracker: SessionTracker
  readonly #linker: SubagentLinker

  /** `history` is shared by all recorders, and must receive a parent's events before those of its subagent. */
  constructor(source: UsageSource, history: TurnHistoryStore, time: number) {
    this.#source = source
    this.#linker = new SubagentLinker(source.info, history)
    this.#tracker = new SessionTracker((activity) => this.#onActivity(activity), {
      shellTools: [],
      price: () => ({ unpricedTokens: 0 }),
      state: { cacheMisses: new CacheMissDetector(), skill: source.skillState.skill },
    })
    for (const event of toRequestEvents(source.requestState, time)) this.#tracker.pushEvent(event)
  }

  /** Returns the requests and searches that `rawEvents` end. */
  pushEvents(rawEvents: readonly unknown[]): RecordedUsage[] {
    for (const rawEvent of rawEvents) {
      const event = parseEvent(rawEvent)
      if (event.kind !== 'skipped') this.#tracker.pushEvent(event)
    }
    const { skillState } = this.#source
    skillState.skill = this.#tracker.activeSkill ?? skillState.skill
    return this.#items.splice(0)
  }

  #onActivity(activity: Activity): void {
    this.#linker.onActivity(activity)
    if (activity.type === 'model-call-ended') {
      const { end, purpose, route, servedModel, skill, usage, cacheMiss } = activity.call
      this.#items.push({
        end,
        purpose,
        route: { provider: route.provider, model: route.model },
        servedModel,
        skill,
        usage,
        cacheMiss: cacheMiss && { cause: cacheMiss.cause, tokens: cacheMiss.tokens },
      })
    } else if (
      activity.type === 'tool-ended' &&
      activity.call.search &&
      isSearchBilled(activity.call.search, this.#source.info.format)
    ) {
      const { provider, requestCount, isFailed, skill } = activity.call.search
      this.#items.push({ end: activity.call.end, route: {}, skill, search: { provider, requestCount, isFailed } })
    }
  }
}
