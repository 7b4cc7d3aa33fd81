// The interfaces of audit rules.

import type { MessageContent } from '../../dsh/content.ts'
import type { SessionInfo } from '../../dsh/events.ts'
import type { BilledSearch, EndedTurn, Finding, ModelCall, Severity } from '../../session/types.ts'
import type { ResolvedCheck } from '../checks/resolver.ts'
import type { ClassifiedCall } from '../classify-call.ts'
import type { FindingStore } from '../finding-store.ts'
import type { AuditSettings } from '../settings.ts'

/** The per-session state and event handlers of one rule. */
export interface RuleEvaluator {
  onToolCall?(call: ClassifiedCall): void
  /** Called when a run or a formatter updates a check, after its call or when its job ends. */
  onCheckUpdated?(check: ResolvedCheck): void
  /** Called for a new prompt. Later calls belong to a new task. */
  onPrompt?(content: MessageContent): void
  /** Called when earlier tool results have left the context or may be stale. */
  onStateInvalidated?(): void
  onRequest?(call: ModelCall): void
  /** A request of a subagent that `turn` started, at any depth. It can come after that turn has ended. */
  onSubagentRequest?(turn: number, call: ModelCall): void
  /** A billed web search of `turn`, or of a subagent that it started. */
  onSearch?(turn: number, search: BilledSearch): void
  /** `reason` is dsh's code, such as `round-limit`. */
  onGoalBlocked?(reason: string | undefined): void
  onTurnStarted?(): void
  /** `ending` is undefined if the log has no end event for the turn. */
  onTurnEnded?(turn: Pick<EndedTurn, 'turn' | 'ending' | 'errorType'>): void
}

export interface LiveRule {
  id: string
  severities: readonly Severity[]
  createEvaluator(settings: AuditSettings, findingStore: FindingStore, session: SessionInfo): RuleEvaluator
}

export interface SessionFacts {
  openTurn: number | undefined
  ranChecks: boolean
  editedCode: boolean
}

/**
 * A rule about something missing from a session. The next event could invalidate its finding, so it runs only in
 * reports.
 */
export interface ReportRule {
  id: string
  evaluateSession(facts: SessionFacts): Omit<Finding, 'rule'> | undefined
}
