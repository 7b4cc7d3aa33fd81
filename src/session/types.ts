// The activities that the session pipeline dispatches. Times are epoch milliseconds, and no `end` is before its `start`.

import type { MessageContent, ToolArguments } from '../dsh/content.ts'
import type { ApprovalOutcome, MessageRating, ModelFailure, ModelRoute, TokenUsage } from '../dsh/events.ts'
import { MODEL_ERROR_TYPES, type ModelErrorType, type ToolErrorType } from '../dsh/failures.ts'
import type { CompletedJob } from '../dsh/jobs.ts'
import type { ShellExitStatus } from '../dsh/shell-result.ts'
import type { CatalogEntry } from '../dsh/skill-text.ts'
import type { PricingResult, RequestCost } from '../pricing/types.ts'
import type { CheckRun } from '../shell/index.ts'
import type { CacheMiss } from './cache-misses.ts'
import type { ShellCommand } from './shell-commands.ts'

export const TURN_ERROR_TYPES = [...MODEL_ERROR_TYPES, 'blocked', 'max_tokens'] as const
export type TurnErrorType = (typeof TURN_ERROR_TYPES)[number]

export const SKILL_TRIGGERS = ['model', 'user'] as const
export const SKILL_OUTCOMES = ['completed', 'failed', 'aborted', 'unobserved'] as const
export type SkillOutcome = (typeof SKILL_OUTCOMES)[number]

export interface Turn {
  turn: number
  start: number
  /** The first prompt of the turn. For a subagent, it is already set at `turn-started`. */
  prompt?: MessageContent
  /** Set if another agent's message started the turn: that agent's session, and when the message was queued. */
  sender?: { id: string; time: number }
}

export interface EndedTurn extends Turn {
  end: number
  /** dsh's turn end reason. Undefined if the log has none. */
  ending?: string
  errorType?: TurnErrorType
  /** The error that ended the turn. Set exactly when `ending` is `error`. */
  error?: ModelFailure
  /** The turn's last message from the model. */
  reply?: MessageContent
  /** The skills that were loaded in the turn: the first load of each version. */
  skills: readonly SkillCall[]
}

/** One request to a model. A retry is another request. It is priced exactly when it has `usage`. */
export interface ModelCall extends Partial<PricingResult> {
  /** Why dsh made a request outside the agent loop, such as `compaction`. Absent for the requests of a turn's steps. */
  purpose?: string
  /**
   * Set exactly for a request that dsh does not log. Such a request is concurrent with the agent's own, and can end
   * after its turn or session.
   */
  unloggedId?: string
  /** Absent for a compaction between turns. */
  turn?: number
  /** Absent for a compaction's call, which has `compactionId`. */
  step?: number
  compactionId?: string
  /** The start of the compaction, if that is not `start`. */
  compactionStart?: number
  /** Counts from 1 within the step. */
  attempt: number
  /** Undefined if tracking began in mid-request: the tokens count, but there is no duration and no span. */
  start?: number
  end: number
  firstOutputAt?: number
  route: ModelRoute
  /** The response model that a gateway reports. `route` has the requested model. */
  servedModel?: string
  usage?: TokenUsage
  cacheMiss?: CacheMiss
  finishReason?: string
  errorType?: ModelErrorType
  /** The HTTP status. dsh records it only for a failed request. */
  status?: number
  /** The id that the provider gave the request. */
  requestId?: string
  /** The provider's error text. This is session content: do not export it unless content capture is enabled. */
  errorMessage?: string
  /** Present exactly when the request produced an assistant message. */
  reply?: MessageContent
  /** The id of that message, by which a user rates it. */
  messageId?: string
  /** The skill that was loaded last in this turn. With none, the one under which this subagent was started. */
  skill?: string
  skillVersion?: string
}

export interface ToolCall {
  turn: number
  step: number
  callId: string
  /** How many earlier calls in the step had the same id: a model can repeat one. */
  repeat: number
  /** The `run_code` call that made this one. */
  parent?: ToolCall
  name: string
  /**
   * False until the tool is confirmed to exist. An unconfirmed `name` is model output: do not export it in telemetry.
   */
  known: boolean
  arguments: ToolArguments
  start: number
  /** How long the call has waited for approvals, including those of its nested calls. Undefined if it has not. */
  approvalMs?: number
  /** Set when the call loads a skill. */
  skill?: SkillCall
}

export interface EndedToolCall extends ToolCall {
  end: number
  /** The time from `start` to `end`, without `approvalMs`. */
  runMs: number
  /** `unobserved` means that no result was seen: neither a success nor a failure. */
  errorType?: ToolErrorType
  /** Set for a `run_code` call that failed because it did not catch the error of one of its nested calls. */
  hasNestedError?: boolean
  /** Set for a shell tool that ran. */
  shell?: ShellExitStatus
  /** Set for every call of a shell tool, whether or not it ran. */
  shellCommand?: ShellCommand
  /** The session's normalized working directory when the call ended. Undefined or '' if it is not known. */
  cwd?: string
  result?: MessageContent
  meta?: unknown
  /** Set for a web search that may have been billed. */
  search?: BilledSearch
}

export interface BilledSearch extends Pick<ModelCall, 'skill' | 'skillVersion'> {
  /** dsh's id of the search provider. Costs by model list the fee under this name. */
  provider: string
  requestCount: number
  /** Set for a failed call with several queries. dsh does not log which of them succeeded and were billed. */
  isFailed?: boolean
  hasCustomEndpoint?: boolean
  /** Undefined if the provider has no price, or if there is an `estimatedCost`. */
  cost?: RequestCost
  /** For a failed call: the fee if every query was billed. */
  estimatedCost?: RequestCost
}

/** The same object is used from `skill-started` to `skill-ended`, which sets the remaining fields. */
export interface SkillCall {
  turn: number
  step: number
  name: string
  /** As on `ToolCall`. */
  known: boolean
  trigger: (typeof SKILL_TRIGGERS)[number]
  /** A hash of the instructions. Undefined until they have loaded, and if dsh truncated them. */
  version?: string
  start: number
  end?: number
  outcome?: SkillOutcome
  /** The truncated failure reason. This is session content. */
  reason?: string
}

export interface Approval {
  id: string
  turn?: number
  call?: ToolCall
  start: number
}

export interface Compaction {
  id: string
  turn?: number
  start: number
}

export type Severity = 'info' | 'warning'

/**
 * What an audit rule reports. Only `rule`, `severity` and `kind` are exported, because the other fields are session content.
 */
export interface Finding {
  rule: string
  severity: Severity
  /** A fixed enum value, for a rule that has several kinds of finding. */
  kind?: string
  /** A tool, a path or a command that distinguishes this finding from the rule's other findings. */
  subject?: string
  /** Replaces `subject` as the map key if one subject has several spellings, or two subjects share one. */
  key?: string
  /** The warning needs no attention once the work continues, also if a parent agent continues it. */
  isRecoverable?: boolean
  title: string
  detail?: string
}

export interface EndedCheck extends CheckRun {
  /** The run was on stashed code or on scratch files, so its outcome does not apply to the agent's changes. */
  isBaseline?: true
  /** A timeout or a termination signal ended the run's command. */
  isInterrupted?: true
}

/** `likely`: the command or its output suggests a check. */
export type RerunLikelihood = 'possible' | 'likely'

/** A child operation always ends before its parent: a nested call, its `run_code`, then the turn. */
export type Activity =
  | { type: 'turn-started'; turn: Turn }
  /** Only for a turn whose start was seen. */
  | { type: 'turn-ended'; turn: EndedTurn }
  /** A prompt has reached the model, whether it began the turn, was queued behind another or steers this one. */
  | { type: 'prompted'; content: MessageContent }
  /** A subagent or a background job has reported, and may have changed files. */
  | { type: 'notified' }
  /** dsh has stopped starting rounds for the session's goal. `reason` is a code, such as `round-limit`. */
  | { type: 'goal-blocked'; reason?: string }
  /** Can be emitted more than once for one job. */
  | { type: 'job-ended'; job: CompletedJob }
  /** The working directory changed to `directory` or, if that is undefined, back to the initial directory. */
  | { type: 'moved'; directory?: string }
  | { type: 'step-ended'; turn: number; step: number }
  | { type: 'model-call-ended'; call: ModelCall }
  /**
   * A request by a subagent that `turn` started, at any depth. It counts in its own session, so add it only to totals
   * that include subagents. It can be emitted after the turn has ended, and in a replay it always is.
   */
  | { type: 'subagent-spent'; turn: number; call: ModelCall }
  /** Like `subagent-spent`, for a web search. */
  | { type: 'subagent-searched'; turn: number; search: BilledSearch }
  | { type: 'retry-scheduled'; turn: number; step: number; time: number; route: ModelRoute; errorType: ModelErrorType }
  | { type: 'tool-started'; call: ToolCall }
  /** `call` is the same object as in `tool-started`. */
  | { type: 'tool-ended'; call: EndedToolCall }
  /** A skill catalog was sent to the model. It replaces any previous catalog. */
  | { type: 'skills-offered'; entries: readonly CatalogEntry[]; time: number }
  | { type: 'skill-started'; skill: SkillCall }
  | { type: 'skill-ended'; skill: Required<Omit<SkillCall, 'reason' | 'version'>> & SkillCall }
  /** The agent was active for another `ms` milliseconds, up to `time`. */
  | { type: 'worked'; ms: number; time: number }
  | { type: 'rated'; rating: MessageRating }
  | { type: 'approval-ended'; approval: Approval; end: number; outcome: ApprovalOutcome | 'unobserved' }
  | { type: 'compaction-ended'; compaction: Compaction; end: number; outcome: 'completed' | 'failed' | 'unobserved' }
  /** A child session id was logged while `calls` were open. */
  | { type: 'child-logged'; childId: string; external: boolean; name?: string; calls: readonly ToolCall[] }
  /** Emitted by the audit, immediately before the activity that triggered the finding. */
  | { type: 'finding-raised'; finding: Finding }
  /** Emitted by the audit, once for each run. The outcome applies to the code as it was at `time`. */
  | { type: 'check-ended'; run: EndedCheck; time: number; codeChangedAt?: number }
  /** Emitted by the audit when a formatter has auto-fixed the checks with these `keys`. */
  | { type: 'checks-auto-fixed'; keys: readonly string[]; time: number }
  /** Emitted by the audit when a call may have changed a file that a check could cover. */
  | { type: 'code-changed'; time: number }
  /** Emitted by the audit, in addition to `code-changed`, when a call has discarded earlier changes. */
  | { type: 'code-reverted'; time: number }
  /** Emitted by the audit when a script, a tool or a Git hook that may have run checks shows no failure. */
  | { type: 'possible-rerun'; likelihood: RerunLikelihood; time: number }
  /** Emitted by the audit for a script, program or tool whose file changes, if any, are not in the log. */
  | { type: 'untracked-operation'; operation: string; time: number }

export type ActivityEmitter = (activity: Activity) => void

export const WAIT_STATES = [
  'prompt',
  'model',
  'retry',
  'tool',
  'subagent',
  'compaction',
  'approval',
  'answer',
  'harness',
  'unknown',
] as const

/** Returns whether `waitState`, one of `WAIT_STATES`, is a wait for the user in the middle of a turn. */
export const isUserWait = (waitState: string) => waitState === 'approval' || waitState === 'answer'

export interface WaitState {
  on: (typeof WAIT_STATES)[number]
  since: number
}
