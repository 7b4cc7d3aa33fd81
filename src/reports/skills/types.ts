// Types of the JSON skills report. Within one `schemaVersion`, fields may be added but are never removed.

import type { CurrencyAmounts } from '../../pricing/money.ts'
import type { Confounder } from '../compare/confounders.ts'
import type { ReportMetadata } from '../metadata.ts'
import type { ReportOptions } from '../report.ts'

export interface SkillsOptions extends ReportOptions {
  /** If set, the report has only this skill, with example sessions. */
  name?: string
  /** Selects the user's own skill directories. */
  env: NodeJS.ProcessEnv
}

/** Returns zeroed counts, which can be summed across versions and sessions. */
export const createEmptySkillCounts = () => ({
  /** Loads by a user's `/name`, and by the model. */
  byUser: 0,
  byModel: 0,
  /** Turns that loaded the skill. */
  turns: 0,
  /** Turns whose end is in the log, and the subset that completed. */
  endedTurns: 0,
  completedTurns: 0,
  /** Turns with a passing check or an uncleared failure, and the subset with no uncleared failure. */
  checkedTurns: 0,
  passingTurns: 0,
  /** Turns that raised a warning. */
  warnedTurns: 0,
  /** Ratings of those turns' replies. */
  thumbsUp: 0,
  thumbsDown: 0,
  /**
   * Tokens from the load until the end of the turn or the next load, including cached input and subagents started
   * meanwhile.
   */
  tokens: 0,
  unpricedTokens: 0,
  /** The search queries whose fees are not part of the cost. */
  unpricedSearches: 0,
})

export type SkillCounts = ReturnType<typeof createEmptySkillCounts>

export const SKILL_COUNT_KEYS = Object.keys(createEmptySkillCounts()) as (keyof SkillCounts)[]

export interface SkillStats extends SkillCounts {
  cost: CurrencyAmounts
  firstUsedAt?: string
  lastUsedAt?: string
}

export interface SkillVersionStats extends SkillStats {
  /** Undefined if dsh truncated the instructions before logging them. */
  version?: string
  /** The other dimensions that differ from the preceding version. Absent for the first version. */
  confounders?: Confounder[]
}

/** The calls that failed with the same error. `call` and `message` are those of the latest. */
export interface FailingCall {
  tool: string
  call?: string
  errorType: string
  exitCode?: number
  message?: string
  count: number
  /** The uses of the skill in which the call failed. */
  uses: number
}

/** One use of a skill. `sessionId` can be that of a subagent. */
export interface SkillExample {
  sessionId: string
  turn: number
  title?: string
  usedAt: string
  version?: string
  ending?: string
  checks?: 'passed' | 'failed'
  failedCalls: number
}

/** The tokens and cost that a skill's catalog entry added to requests, whether or not the skill was used. */
export interface CatalogEstimate {
  requests: number
  tokens: number
  cost: CurrencyAmounts
  unpricedTokens: number
}

export interface SkillSummary extends SkillStats {
  skill: string
  /** A session and its subagents count as one session. */
  offeredSessions: number
  usedSessions: number
  failedLoads: number
  catalogEstimate: CatalogEstimate
  /** Sorted by first use, ascending. */
  versions: SkillVersionStats[]
  /** The skill's file, if it is in a default skill directory now. */
  path?: string
  /** The skill is part of dsh. */
  bundled: boolean
  /** True if `loadError` or `persistentFailure` is set. */
  broken: boolean
  /** Why dsh cannot load the file at `path`. */
  loadError?: string
  /** The call that failed in each of the latest uses. */
  persistentFailure?: FailingCall
  /** The turns that loaded the skill or tried to. */
  uses: number
  /** The most frequent first. */
  failingCalls: FailingCall[]
  /** Set only in the report of one skill. */
  examples?: SkillExample[]
}

export interface SkillsReport {
  schemaVersion: 1
  /** Used skills by descending `turns`, then unused skills by descending `offeredSessions`. */
  rows: SkillSummary[]
  total: ReportMetadata & { sessions: number; cost: CurrencyAmounts; unusedCatalogCost: CurrencyAmounts }
}
