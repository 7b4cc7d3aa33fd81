// The audit's result for each row of `turns`, including the subagents that the turn started.

import { type CheckEvidence, findDecisiveCheck, isCheckEvidence, resolveChecks } from '../../audit/checks/resolver.ts'
import type { TurnNode } from '../../session/subagent-linker.ts'
import { getOrCreate } from '../../util/maps.ts'
import { defineTable } from '../table.ts'

interface TurnEvidence {
  end?: number
  checkEvidence: CheckEvidence[]
  hasWarning: boolean
}

/** Join with `USING (tree, session, turn, time)`. */
export const turnOutcomesTable = defineTable({
  name: 'turn_outcomes',
  onDemand: 'audit',
  columns: {
    time: 'INTEGER',
    turn: 'INTEGER',
    /** `passed` or `failed`. NULL if no check ran, or if the outcome is not known. */
    checkOutcome: 'TEXT',
    hasWarning: 'INTEGER',
  },
  createWriter(insertRow) {
    const evidenceByTurn = new Map<TurnNode, TurnEvidence>()
    const getEvidence = (node: TurnNode) =>
      getOrCreate(evidenceByTurn, node, (): TurnEvidence => ({ checkEvidence: [], hasWarning: false }))
    function* iterateTurnAndAncestors(turn: TurnNode | undefined): Generator<TurnEvidence> {
      for (let node = turn; node; node = node.startedBy?.turn) yield getEvidence(node)
    }
    return {
      subscriber({ linker }) {
        const nodes = new Map<number, TurnNode>()
        let hasPendingWarning = false
        return {
          onActivity(activity) {
            if (linker.latest) nodes.set(linker.latest.turn, linker.latest)
            if (activity.type === 'finding-raised') hasPendingWarning ||= activity.finding.severity === 'warning'
            else if (hasPendingWarning) {
              // A finding is emitted just before its activity, and a subagent's usage can follow the end of the turn.
              const isFromSubagent = activity.type === 'subagent-spent' || activity.type === 'subagent-searched'
              const node = isFromSubagent ? nodes.get(activity.turn) : linker.latest
              for (const evidence of iterateTurnAndAncestors(node)) evidence.hasWarning = true
              hasPendingWarning = false
            }
            if (activity.type === 'turn-ended')
              getEvidence(linker.getTurnNode(activity.turn.turn)).end = activity.turn.end
            else if (isCheckEvidence(activity))
              for (const { checkEvidence } of iterateTurnAndAncestors(linker.latest)) checkEvidence.push(activity)
          },
        }
      },
      finish() {
        for (const [{ session: info, turn }, { end, checkEvidence, hasWarning }] of evidenceByTurn) {
          if (end === undefined) continue
          const state = findDecisiveCheck(resolveChecks(checkEvidence))?.state
          const checkOutcome = state === 'passed' || state === 'failed' ? state : undefined
          insertRow({ info }, { time: end, turn, checkOutcome, hasWarning })
        }
      },
    }
  },
})
