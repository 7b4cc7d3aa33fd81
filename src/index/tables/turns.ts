// One row for each turn of each session.

import { findPeriod } from '../../annotations/session-annotations.ts'
import { MAX_END_REASON_LENGTH } from '../../audit/auditor.ts'
import type { MessageRating } from '../../dsh/events.ts'
import { toScaledAmount } from '../../pricing/money.ts'
import type { TrackedSession } from '../../session/pipeline.ts'
import { createTurnTimeListener, type TurnTimes } from '../../session/turn-times.ts'
import type { BilledSearch, EndedTurn, ModelCall } from '../../session/types.ts'
import { truncateText } from '../../util/text.ts'
import { defineTable } from '../table.ts'

const COLUMNS = {
  /** The end of the turn. */
  time: 'INTEGER',
  turn: 'INTEGER',
  durationMs: 'INTEGER',
  /** dsh's end reason, such as `completed`, or `open` if the log has none. */
  ending: 'TEXT',
  /** NULL for a completed turn, and `unobserved` if the end is not in the log. */
  errorType: 'TEXT',
  errorStatus: 'INTEGER',
  /**
   * The model that the agent loop requested last, and the number of distinct models that it requested. A response model
   * would exclude the failed turns, which have none.
   */
  model: 'TEXT',
  modelCount: 'INTEGER',
  /** The skill that was loaded last. `turn_skills` has all of them. */
  skill: 'TEXT',
  skillVersion: 'TEXT',
  dshVersion: 'TEXT',
  /** The `TurnTimes`. They do not overlap, and their sum is `durationMs`. */
  modelMs: 'INTEGER',
  toolMs: 'INTEGER',
  retryMs: 'INTEGER',
  approvalMs: 'INTEGER',
  answerMs: 'INTEGER',
  subagentMs: 'INTEGER',
  compactionMs: 'INTEGER',
  harnessMs: 'INTEGER',
  /** Includes the turn's subagents. Both are NULL if any token is unpriced, or if there are several currencies. */
  currency: 'TEXT',
  cost: 'REAL',
  /** The ratings of the turn's replies. */
  thumbsUp: 'INTEGER',
  thumbsDown: 'INTEGER',
} as const

class TurnRecord {
  readonly models = new Set<string | undefined>()
  readonly replyIds: string[] = []
  model: string | undefined
  #currency: string | undefined
  #scaledCost = 0
  #isCostComplete = true

  addCost({ cost, unpricedTokens }: Pick<ModelCall, 'cost' | 'unpricedTokens'>): void {
    this.#currency ??= cost?.currency
    if (unpricedTokens || (cost && cost.currency !== this.#currency)) this.#isCostComplete = false
    this.#scaledCost += toScaledAmount(cost)
  }

  addSearch(search: BilledSearch): void {
    this.#isCostComplete &&= search.cost !== undefined
    this.addCost(search)
  }

  get costColumns() {
    return this.#currency && this.#isCostComplete ? { currency: this.#currency, cost: this.#scaledCost } : {}
  }
}

export const turnsTable = defineTable({
  name: 'turns',
  onDemand: 'alone',
  columns: COLUMNS,
  createWriter(insertRow) {
    // Rows are inserted last, because ratings and the requests of subagents arrive after a turn has ended.
    const endedTurns: [TrackedSession, Omit<EndedTurn, 'prompt' | 'reply'>, TurnTimes, TurnRecord][] = []
    const thumbs = new Map<string, MessageRating['thumb']>()
    return {
      subscriber(session) {
        const records = new Map<number | undefined, TurnRecord>()
        let openRecord: TurnRecord | undefined
        const onTimedActivity = createTurnTimeListener({
          onTurnEnded({ prompt: _prompt, reply: _reply, ...turn }, times) {
            if (openRecord) endedTurns.push([session, turn, times, openRecord])
            openRecord = undefined
          },
        })
        return {
          onActivity(activity) {
            onTimedActivity(activity)
            if (activity.type === 'turn-started') {
              openRecord = new TurnRecord()
              records.set(activity.turn.turn, openRecord)
            } else if (activity.type === 'tool-ended' && activity.call.search)
              records.get(activity.call.turn)?.addSearch(activity.call.search)
            else if (activity.type === 'subagent-searched') records.get(activity.turn)?.addSearch(activity.search)
            else if (activity.type === 'subagent-spent') records.get(activity.turn)?.addCost(activity.call)
            else if (activity.type === 'rated') {
              const { sessionId, messageId, thumb } = activity.rating
              thumbs.set(`${sessionId} ${messageId}`, thumb)
            } else if (activity.type === 'model-call-ended') {
              const { call } = activity
              const record = records.get(call.turn)
              record?.addCost(call)
              if (!record || call.purpose !== undefined) return
              record.model = call.route.model
              record.models.add(record.model)
              if (call.messageId) record.replyIds.push(`${session.info.id} ${call.messageId}`)
            }
          },
        }
      },
      finish() {
        for (const [session, { turn, start, end, ending, errorType, error, skills }, times, record] of endedTurns) {
          const countThumbs = (thumb: MessageRating['thumb']) =>
            record.replyIds.filter((id) => thumbs.get(id) === thumb).length
          insertRow(session, {
            time: end,
            turn,
            durationMs: end - start,
            ending: truncateText(ending ?? 'open', MAX_END_REASON_LENGTH),
            errorType,
            errorStatus: error?.status,
            model: record.model,
            modelCount: record.models.size,
            skill: skills.at(-1)?.name,
            skillVersion: skills.at(-1)?.version,
            dshVersion: findPeriod(session.annotations, start)?.dshVersion,
            ...times,
            thumbsUp: countThumbs('up'),
            thumbsDown: countThumbs('down'),
            ...record.costColumns,
          })
        }
      },
    }
  },
})
