// Merges the findings of a session tree, or of consecutive trees. Rules evaluate each session separately, but the
// sessions share a workspace, so a run in one session can clear a finding in another.

import { findAuditor } from '../audit/auditor.ts'
import { findPrimaryFailure } from '../audit/checks/primary-failure.ts'
import {
  type CheckEvidence,
  getEvidenceIdentity,
  isCheckEvidence,
  type ResolvedCheck,
  resolveChecks,
} from '../audit/checks/resolver.ts'
import { areNestedDirectories } from '../audit/checks/scope.ts'
import type { FindingStore, RecordedFinding } from '../audit/finding-store.ts'
import { REPORT_RULES } from '../audit/rules/index.ts'
import { turnEndingRule } from '../audit/rules/turn-ending.ts'
import { unverifiedEditsRule } from '../audit/rules/unverified-edits.ts'
import {
  describeFailure,
  describeUnconfirmedFailure,
  verificationFailedRule,
} from '../audit/rules/verification-failed.ts'
import { verificationRepeatedFailureRule } from '../audit/rules/verification-repeated-failure.ts'
import type { SessionInfo } from '../dsh/events.ts'
import { getToolTraits } from '../dsh/tools.ts'
import type { Finding } from '../session/types.ts'
import { normalizePath } from '../shell/paths.ts'
import { setLruEntry } from '../util/lru.ts'
import type { ReplaySubscriber } from './session-replayer.ts'

export interface SessionTreeFinding extends Finding, Partial<Pick<RecordedFinding, 'turn' | 'step'>> {
  isActive: boolean
  /** Set for a subagent's finding. */
  subagentId?: string
  subagentName?: string
  /** Set for a finding of a root session other than the last. */
  sessionId?: string
}

interface SessionState {
  id: string
  isRoot: boolean
  agentName?: string
  /**
   * Read after all replays have ended, because a subagent's usage can still raise `costly-turn` for its parent's turn.
   */
  findingStores: readonly FindingStore[]
  changedCodeAt?: number
  turnEndedAt?: number
  /** The number of calls that started a subagent, less the number of subagents that were replayed. */
  unreadSubagentCount: number
  lastDelegation?: { operation: string; time: number }
}

export class SessionTreeFindings {
  /** True if a rule reached its limit of stored findings. */
  overflowed = false
  /** The latest evidence with each identity, so that memory does not grow with the number of runs. */
  readonly #evidence = new Map<string, CheckEvidence>()
  readonly #sessions = new Map<string, SessionState>()
  /** The working directories of the root sessions. A subagent may have a separate worktree. */
  readonly #rootDirectories = new Set<string>()
  /** The start of a root session's last tool call in a turn that completed. */
  #completedWorkAt = -Infinity
  #openTurn: number | undefined

  /** The input of `resolveChecks`, in replay order. */
  get evidence(): CheckEvidence[] {
    // A subagent whose log is absent may have changed code.
    const unreadDelegations = [...this.#sessions.values()].flatMap(
      ({ unreadSubagentCount, lastDelegation }): CheckEvidence[] =>
        lastDelegation && unreadSubagentCount > 0 ? [{ type: 'untracked-operation', ...lastDelegation }] : [],
    )
    return [...this.#evidence.values(), ...unreadDelegations]
  }

  get changedCode(): boolean {
    return this.evidence.some(({ type }) => type === 'code-changed')
  }

  /** Returns whether `session` starts a tree. A parent is replayed before its subagents. */
  isRootSession({ subagent, parentId = '', id }: SessionInfo): boolean {
    return this.#sessions.get(id)?.isRoot ?? !(subagent && this.#sessions.has(parentId))
  }

  /** List it after the audit's subscriber. */
  readonly subscriber: ReplaySubscriber = (trackedSession) => {
    const { info } = trackedSession
    const session: SessionState = {
      id: info.id,
      isRoot: this.isRootSession(info),
      findingStores: [],
      unreadSubagentCount: 0,
    }
    this.#sessions.set(info.id, session)
    const parent = session.isRoot ? undefined : this.#sessions.get(info.parentId ?? '')
    if (parent) parent.unreadSubagentCount--
    let directory = ''
    let lastWorkAt = -Infinity
    const enterDirectory = (path = info.cwd ?? '') => {
      directory = normalizePath(path)
      if (session.isRoot) this.#rootDirectories.add(directory)
    }
    enterDirectory()
    return {
      onActivity: (activity) => {
        if (activity.type === 'moved') enterDirectory(activity.directory)
        if (activity.type === 'code-changed') session.changedCodeAt = activity.time
        if (activity.type === 'tool-ended' && !getToolTraits(activity.call.name).polls) lastWorkAt = activity.call.start
        if (activity.type === 'tool-ended' && getToolTraits(activity.call.name).delegates && !activity.call.errorType) {
          session.unreadSubagentCount++
          session.lastDelegation = { operation: activity.call.name, time: activity.call.end }
        }
        if (activity.type === 'turn-ended') {
          session.turnEndedAt = activity.turn.end
          if (session.isRoot && activity.turn.ending === 'completed')
            this.#completedWorkAt = Math.max(this.#completedWorkAt, lastWorkAt)
        }
        if (!isCheckEvidence(activity)) return
        const isExternal = activity.type === 'check-ended' && this.#isExternal(directory, activity.run.scope.directory)
        const evidence = { ...activity, sessionId: info.id, isExternal }
        const identity = getEvidenceIdentity(evidence)
        if (evidence.time >= (this.#evidence.get(identity)?.time ?? -Infinity))
          setLruEntry(this.#evidence, identity, evidence, Infinity)
      },
      onReplayed: ({ openTurn }) => {
        session.agentName = trackedSession.agentName
        session.findingStores = findAuditor(trackedSession)?.findingStores ?? []
        this.overflowed ||= session.findingStores.some(({ overflowed }) => overflowed)
        if (session.isRoot) this.#openTurn = openTurn
      },
    }
  }

  /** Returns all findings, warnings first. `checks` is the resolved `evidence`. */
  listFindings(checks = resolveChecks(this.evidence)): SessionTreeFinding[] {
    const checksByKey = new Map(checks.map((check) => [check.key, check]))
    const lastPassAt = this.evidence.reduce(
      (latest, entry) => (isLocalPass(entry) ? Math.max(latest, entry.time) : latest),
      -Infinity,
    )
    const sessions = [...this.#sessions.values()]
    const primaryFailure =
      findPrimaryFailure(checks.filter((check) => this.#hasWarning(check))) ??
      findPrimaryFailure(checks.filter((check) => !check.isTentative && this.#hasEndedTurn(check)))
    const lastRoot = sessions.findLast(({ isRoot }) => isRoot)
    const allFindings: SessionTreeFinding[] = sessions.flatMap((session) =>
      session.findingStores
        .flatMap(({ findings }) => [...findings.values()])
        .map((finding) => ({
          ...finding,
          ...(finding.isActive &&
            (VERIFICATION_RULE_IDS.includes(finding.rule)
              ? reviseCheckFinding(finding, session, checksByKey.get(finding.key ?? ''), primaryFailure)
              : this.#reviseFinding(finding, session, lastPassAt))),
          subagentId: session.isRoot ? undefined : session.id,
          subagentName: session.isRoot ? undefined : session.agentName,
          sessionId: session.isRoot && session !== lastRoot ? session.id : undefined,
        })),
    )
    const ranChecks = this.evidence.some(({ type }) => type === 'check-ended')
    for (const { id, evaluateSession } of REPORT_RULES) {
      const finding = evaluateSession({ openTurn: this.#openTurn, ranChecks, editedCode: this.changedCode })
      if (finding) allFindings.push({ ...finding, rule: id, isActive: true })
    }
    downgradeRepeatedWarnings(allFindings)
    return allFindings.sort((a, b) => Number(b.severity === 'warning') - Number(a.severity === 'warning'))
  }

  /** Returns the fields of `finding` that the other sessions' evidence changes. */
  #reviseFinding(
    { rule, severity, isRecoverable }: Finding,
    { isRoot, changedCodeAt = Infinity, turnEndedAt = Infinity }: SessionState,
    lastPassAt: number,
  ): Partial<SessionTreeFinding> {
    if (rule === turnEndingRule.id) return { isActive: severity !== 'warning' || this.#completedWorkAt < turnEndedAt }
    if (isRecoverable && !isRoot && this.#completedWorkAt >= turnEndedAt) return { severity: 'info' }
    return rule === unverifiedEditsRule.id ? { isActive: lastPassAt <= changedCodeAt } : {}
  }

  /** Returns whether the session in which `check` failed has an active warning about it. */
  #hasWarning({ key, sessionId = '' }: ResolvedCheck): boolean {
    const session = this.#sessions.get(sessionId)
    return VERIFICATION_RULE_IDS.some((ruleId) => findActiveFinding(session, ruleId, key)?.severity === 'warning')
  }

  /** Returns whether the turn in which `check` failed has ended. Another session may have cleared that turn's warning. */
  #hasEndedTurn({ key, time, sessionId = '' }: ResolvedCheck): boolean {
    const session = this.#sessions.get(sessionId)
    return time <= (session?.turnEndedAt ?? -Infinity) && !!findActiveFinding(session, verificationFailedRule.id, key)
  }

  /** Returns whether a run in `runDirectory`, by a session in `sessionDirectory`, is outside the audited working tree. */
  #isExternal(sessionDirectory: string, runDirectory: string): boolean {
    // A directory that starts with a variable or `~` cannot be resolved.
    const isNested = /^[$~]/.test(runDirectory) || areNestedDirectories(sessionDirectory, runDirectory)
    return !isNested || !this.#rootDirectories.has(sessionDirectory)
  }
}

const VERIFICATION_RULE_IDS = [verificationFailedRule.id, verificationRepeatedFailureRule.id]

/** Keeps only the first active warning of each rule and kind, because the others usually have the same cause. */
function downgradeRepeatedWarnings(findings: SessionTreeFinding[]): void {
  const warnings = findings.filter(({ isActive, severity }) => isActive && severity === 'warning')
  for (const group of Map.groupBy(warnings, ({ rule, kind, sessionId }) => `${rule} ${kind} ${sessionId}`).values())
    for (const finding of group.slice(1)) finding.severity = 'info'
}

function findActiveFinding(session: SessionState | undefined, ruleId: string, key: string) {
  const finding = session?.findingStores.find(({ rule }) => rule === ruleId)?.findings.get(key)
  return finding?.isActive ? finding : undefined
}

/** Returns the fields of a finding about `check` that the other sessions change. Only `primaryFailure` is a warning. */
function reviseCheckFinding(
  { rule }: Finding,
  session: SessionState,
  check: ResolvedCheck | undefined,
  primaryFailure: ResolvedCheck | undefined,
): Partial<SessionTreeFinding> {
  if (!check?.failureCount || check.sessionId !== session.id) return { isActive: false }
  if (rule === verificationRepeatedFailureRule.id) return { isActive: check === primaryFailure }
  if (check.state !== 'failed') return describeUnconfirmedFailure(check)
  const isWarning =
    check === primaryFailure && !findActiveFinding(session, verificationRepeatedFailureRule.id, check.key)
  return { severity: isWarning ? 'warning' : 'info', title: describeFailure(check) }
}

const isLocalPass = (entry: CheckEvidence) =>
  entry.type === 'check-ended' && entry.run.outcome === 'passed' && !entry.isExternal && !entry.run.isBaseline
