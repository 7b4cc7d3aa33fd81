// The parts of the audit report that aggregate a session and all its subagents.

import type { ResolvedCheck } from '../../audit/checks/resolver.ts'
import { getTotalTokens } from '../../dsh/stream.ts'
import { Money } from '../../pricing/money.ts'
import { createEmptyProductivityCounts, toMcpCall } from '../../productivity/index.ts'
import type {
  BilledSearch,
  EndedCheck,
  EndedToolCall,
  ModelCall,
  SkillCall,
  SkillOutcome,
} from '../../session/types.ts'
import { truncateText } from '../../util/text.ts'
import { addMcpCall, createEmptyMcpRow, type McpRow } from '../productivity.ts'
import { sumTokens, UsageAccumulator } from '../usage-totals.ts'
import { BoundedRows, MAX_NAME_LENGTH } from './rows.ts'
import type { FailedCall, ModelRow, SkillRow, UnresolvedCall, VerificationRow } from './types.ts'

/** The most recent failures are kept, because they are the relevant ones when an alert fires. */
const MAX_FAILURES = 100

export class SessionTreeCounts {
  readonly productivity = createEmptyProductivityCounts()
  readonly usageAccumulator = new UsageAccumulator()
  /** Sorted by start time, ascending. */
  readonly failures: FailedCall[] = []
  readonly lists = {
    unresolved: new BoundedRows<UnresolvedCall>(),
    verification: new BoundedRows<Omit<VerificationRow, 'state'> & { key: string }>(),
    skills: new BoundedRows<Omit<SkillRow, 'cost'> & { cost: Money }>(),
    mcpServers: new BoundedRows<McpRow>(),
    models: new BoundedRows<{ model?: string; provider?: string; usageAccumulator: UsageAccumulator }>(),
  }

  get models(): ModelRow[] {
    return this.lists.models
      .toArray()
      .map(({ usageAccumulator, ...route }) => ({ ...route, ...usageAccumulator.totals }))
      .sort((a, b) => sumTokens(b) - sumTokens(a))
  }

  get skills(): SkillRow[] {
    return this.lists.skills.toArray().map((row) => ({ ...row, cost: row.cost.amounts }))
  }

  onModelCallEnded(call: ModelCall): void {
    const { route, servedModel, usage, cost, skill } = call
    const [model, provider] = [servedModel ?? route.model, route.provider].map(
      (name) => name && truncateText(name, MAX_NAME_LENGTH),
    )
    this.lists.models
      .getOrCreate(`${provider}\n${model}`, () => ({ model, provider, usageAccumulator: new UsageAccumulator() }))
      .usageAccumulator.add(call)
    this.usageAccumulator.add(call)
    if (skill === undefined || !usage) return
    const row = this.#getSkillRow(skill)
    row.tokens += getTotalTokens(usage)
    row.cost.add(cost)
  }

  onSkillEnded({ name, trigger, outcome, reason }: SkillCall & { outcome: SkillOutcome }): void {
    const row = this.#getSkillRow(name)
    row[trigger === 'user' ? 'byUser' : 'byModel']++
    row[outcome]++
    if (outcome === 'failed') row.lastFailure = reason
  }

  onCallEnded(call: EndedToolCall): void {
    if (call.search) this.#onSearchEnded(call.search)
    const mcp = toMcpCall(call)
    if (!mcp) return
    const row = this.lists.mcpServers.getOrCreate(mcp.server, () => createEmptyMcpRow(mcp.server))
    addMcpCall(row, mcp)
  }

  onCallFailed(failure: FailedCall): void {
    const { failures } = this
    failures.splice(failures.findLastIndex(({ startedAt }) => startedAt <= failure.startedAt) + 1, 0, failure)
    if (failures.length > MAX_FAILURES) failures.shift()
  }

  onVerification(
    { key, command, kind, outcome, showsNoFailure, isBaseline }: EndedCheck,
    subagentId: string | undefined,
  ): void {
    const row = this.lists.verification.getOrCreate(`${subagentId}\n${key}`, () => ({
      key,
      command,
      type: kind,
      attempts: 0,
      okAttempts: 0,
      failedAttempts: 0,
      lastOk: null,
      subagentId,
    }))
    row.attempts++
    if (outcome !== 'unknown') row[outcome === 'passed' ? 'okAttempts' : 'failedAttempts']++
    if (isBaseline) return
    if (outcome !== 'unknown') row.lastOk = outcome === 'passed'
    else if (showsNoFailure && !row.lastOk) row.lastOk = null
  }

  listVerificationRows(checks: readonly ResolvedCheck[]): VerificationRow[] {
    const statesByKey = new Map(checks.map(({ key, state }) => [key, state]))
    return this.lists.verification
      .toArray()
      .map(({ key, ...row }) => ({ ...row, state: statesByKey.get(key) ?? 'unknown' }))
  }

  #onSearchEnded(search: BilledSearch): void {
    const { provider: model, cost, skill } = search
    this.lists.models
      .getOrCreate(model, () => ({ model, usageAccumulator: new UsageAccumulator() }))
      .usageAccumulator.addSearch(search)
    this.usageAccumulator.addSearch(search)
    if (skill !== undefined) this.#getSkillRow(skill).cost.add(cost)
  }

  #getSkillRow(name: string) {
    return this.lists.skills.getOrCreate(name, () => ({
      name,
      byModel: 0,
      byUser: 0,
      completed: 0,
      failed: 0,
      aborted: 0,
      unobserved: 0,
      tokens: 0,
      cost: new Money(),
    }))
  }
}
