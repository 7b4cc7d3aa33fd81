import { describe, expect, it } from 'vitest'
import { createBoundedHistory } from '../../../src/session/turn-history.ts'
import { createSessionBuilder } from '../session-builder.ts'
import { expectCompleteTraces, findParentSpan, formatSpanTree, getTurnSpans, startInstance } from './helpers.ts'
import { addReplyTurn, addSubagentCall, createChildSession } from './session-tree.ts'

const createSessionInStep = (header = {}) => createSessionBuilder(4, header).startTurn().startStep().reply()

/**
 * Returns the tool call id of the parent span of a child's first turn, or the span name if the parent is not a tool
 * call.
 */
function getParentCallId(spans, childId) {
  const parent = findParentSpan(spans, getTurnSpans(spans, childId)[0])
  return parent?.attributes['gen_ai.tool.call.id'] ?? parent?.name
}

function getParentCallIds(instance, ...childIds) {
  const spans = instance.close()
  expectCompleteTraces(spans)
  return childIds.map((id) => getParentCallId(spans, id))
}

describe("a subagent's first turn", () => {
  it('is a child of the parallel call with the same task, regardless of start order', () => {
    const instance = startInstance()
    const parent = addSubagentCall(addSubagentCall(createSessionInStep(), 'left', 'a'), 'right', 'b')
    instance.emitEvents(
      parent,
      addReplyTurn(createChildSession(parent, 'r'), 'right'),
      addReplyTurn(createChildSession(parent, 'l'), 'left'),
    )
    expect(getParentCallIds(instance, 'l', 'r')).toEqual(['a', 'b'])
  })

  it('is a child of the earliest unmatched call with the same task', () => {
    const instance = startInstance()
    const parent = addSubagentCall(addSubagentCall(createSessionInStep(), 'same', 'a'), 'same', 'b')
    const [one, two] = ['one', 'two'].map((id) => createChildSession(parent, id).startTurn('same'))
    instance.emitEvents(parent, one, two)
    instance.emitEvents(two.endTurn(), one.endTurn())
    expect(getParentCallIds(instance, 'one', 'two')).toEqual(['a', 'b'])
  })

  it('skips earlier calls that failed or whose child was not observed', () => {
    const instance = startInstance()
    const parent = addSubagentCall(createSessionInStep(), 'task', 'remote').result().endStep().startStep().reply()
    addSubagentCall(addSubagentCall(parent, 'task', 'refused').result('no', { isError: true }), 'task', 'retried')
    instance.emitEvents(parent, addReplyTurn(createChildSession(parent, 'child'), 'task'))
    expect(getParentCallIds(instance, 'child')).toEqual(['retried'])
  })

  it('is a child of its call when it starts after the call and the turn have ended', () => {
    const instance = startInstance()
    const parent = addSubagentCall(createSessionInStep(), 'task', 'a').result().endStep().endTurn().startTurn()
    instance.emitEvents(parent, addReplyTurn(createChildSession(parent, 'child'), 'task'))
    expect(getParentCallIds(instance, 'child')).toEqual(['a'])
  })

  it('is a child of its call when the parent session is disposed or the clock moves backward', () => {
    const instance = startInstance()
    const parent = addSubagentCall(
      addReplyTurn(createSessionBuilder()).startTurn().startStep().reply(),
      'task',
      'a',
    ).result()
    instance.emitEvents(parent)
    instance.dispose(parent.header.id)
    instance.emitEvents(addReplyTurn(createChildSession(parent, 'child').wait(-60_000), 'task'))
    expect(getParentCallIds(instance, 'child')).toEqual(['a'])
  })

  it('is matched by the logged child id when its prompt differs from the task, even if the id is logged late', () => {
    const instance = startInstance()
    const parent = addSubagentCall(addSubagentCall(createSessionInStep(), 'left', 'a'), 'right', 'b').log(
      'subagent/catalog',
      { childId: 'l' },
    )
    const [left, right] = ['l', 'r'].map((id) => createChildSession(parent, id).startTurn('reworded'))
    instance.emitEvents(parent, right, left)
    instance.emitEvents(parent.log('subagent/catalog', { childId: 'r' }), right.endTurn(), left.endTurn())
    expect(getParentCallIds(instance, 'l', 'r')).toEqual(['a', 'b'])
  })

  it('is a child of the workflow call, whether or not its id is logged', () => {
    const instance = startInstance()
    const parent = createSessionInStep()
      .call('workflow', { script: 'x' }, 'flow')
      .log('tool-workflow/agent-start', { childId: 'a' })
    instance.emitEvents(
      parent,
      addReplyTurn(createChildSession(parent, 'a')),
      addReplyTurn(createChildSession(parent, 'b')),
    )
    expect(getParentCallIds(instance, 'a', 'b')).toEqual(['flow', 'flow'])
  })

  it("is a child of the parent's turn when no call matches", () => {
    const instance = startInstance()
    const parent = createSessionInStep().call('fetch', { prompt: 'summarise the page' })
    instance.emitEvents(parent, addReplyTurn(createChildSession(parent, 'child')))
    expect(getParentCallIds(instance, 'child')).toEqual(['invoke_agent'])
  })

  it('starts a new trace when the parent was never observed, as does any turn of a plain fork', () => {
    const instance = startInstance()
    const parent = addSubagentCall(createSessionInStep(), 'task')
    const orphan = createChildSession(parent, 'stranger', { parentSession: 'unseen' })
    instance.emitEvents(
      parent,
      addReplyTurn(orphan, 'task'),
      addReplyTurn(createChildSession(parent, 'fork', { origin: undefined }), 'task'),
    )
    expect(getParentCallIds(instance, 'stranger', 'fork')).toEqual([undefined, undefined])
  })

  it("nests to any depth, including from run_code, and shares the root session's id", () => {
    const instance = startInstance()
    const parent = createSessionInStep().call('run_code').nested('subagent', { prompt: 'outer' })
    const child = createChildSession(parent, 'child')
    child.turnNumber = 7
    addSubagentCall(child.startTurn('outer').startStep().reply(), 'inner')
    instance.emitEvents(parent, child, addReplyTurn(createChildSession(child, 'grandchild'), 'inner'))
    const spans = instance.emitEvents(child.result().endStep().endTurn(), parent.result().endStep().endTurn())
    expect(formatSpanTree(spans).filter((line) => !line.includes('chat'))).toEqual([
      'invoke_agent',
      '  execute_tool run_code',
      '    execute_tool subagent',
      '      invoke_agent',
      '        execute_tool subagent',
      '          invoke_agent',
    ])
    expect(new Set(spans.map(({ attributes }) => attributes['session.id']))).toEqual(new Set(['session-1']))
  })

  it("stays in the parent's trace across a config edit", () => {
    const first = startInstance()
    const parent = addSubagentCall(addSubagentCall(createSessionInStep(), 'early', 'a'), 'late', 'b')
    const early = createChildSession(parent, 'early').startTurn('early')
    first.emitEvents(parent, early)
    const second = first.editConfig()
    second.emitEvents(early.step((s) => s.reply()).endTurn(), addReplyTurn(createChildSession(parent, 'late'), 'late'))
    expect(getParentCallIds(second, 'early', 'late')).toEqual(['a', 'b'])
    expect(second.spans).toHaveLength(8)
    expect(new Set(second.spans.map(({ traceId }) => traceId)).size).toBe(1)
  })
})

describe("a subagent's later turn", () => {
  it('starts a new trace that links to the first turn, even after the child was unloaded', () => {
    const instance = startInstance()
    const parent = addSubagentCall(createSessionInStep(), 'task').result()
    const child = addReplyTurn(createChildSession(parent, 'child'), 'task')
    instance.emitEvents(parent, child)
    instance.dispose('child')
    instance.emitEvents(addSubagentCall(parent, 'task'), addReplyTurn(child, 'task'))
    const spans = instance.close()
    const [first, later] = getTurnSpans(spans, 'child')
    expect(later.parentSpanId).toBeUndefined()
    expect(later.attributes['session.id']).toBe('session-1')
    expect(spans.flatMap(({ links = [] }) => links)).toEqual([{ traceId: first.traceId, spanId: first.spanId }])
    expect(later.links).toHaveLength(1)
    expectCompleteTraces(spans)
  })

  it('starts a new trace after a restart', () => {
    const parent = addSubagentCall(createSessionInStep(), 'task').result().endStep().endTurn()
    const child = addReplyTurn(createChildSession(parent, 'child'), 'task')
    startInstance().emitEvents(parent, child)
    const restarted = startInstance()
    parent.wait(5000).startTurn().startStep().reply().call('send_message', { message: 'more' })
    restarted.emitEvents(parent, addReplyTurn(child.wait(6000), 'more'))
    expect(getParentCallIds(restarted, 'child')).toEqual([undefined])
  })
})

it('retains a bounded number of sessions and turns, and still links the children of a long workflow', () => {
  const history = createBoundedHistory()
  const instance = startInstance({ history })
  const parent = createSessionBuilder()
  for (let turn = 0; turn < 50; turn++) addReplyTurn(parent)
  instance.emitEvents(parent.startTurn().startStep().reply().call('workflow', {}, 'flow'))
  for (let index = 0; index < 2500; index++) {
    const id = `child-${index}`
    instance.emitEvents(
      parent.log('tool-workflow/agent-start', { childId: id }),
      createChildSession(parent, id).turn(() => {}),
    )
    instance.dispose(id)
  }
  expect([history.histories.size, history.histories.get('session-1').turns.length]).toEqual([2000, 2])
  expect(getParentCallIds(instance, 'child-0', 'child-2499')).toEqual(['flow', 'flow'])
})

it.each([
  ['agent-1', {}, 'agent-1'],
  ['acme-merger-review', {}, undefined],
  ['acme-merger-review', { tools: true }, 'acme-merger-review'],
])('for the subagent name %s and the capture settings %j, exports %s', (name, capture, expected) => {
  const instance = startInstance({ capture })
  const parent = addSubagentCall(createSessionInStep(), 'task').log('subagent/catalog', { childId: 'child', name })
  instance.emitEvents(parent, addReplyTurn(createChildSession(parent, 'child')))
  expect(getTurnSpans(instance.close(), 'child')[0].attributes['dsh.agent.name']).toBe(expected)
})

it('a subagent turn keeps its parent and its skill if a message arrives during it', () => {
  const instance = startInstance()
  const parent = createSessionBuilder().startTurn().startStep().injectSkill('first').reply()
  addSubagentCall(parent, 'task', 'delegation')
  const child = createChildSession(parent, 'child')
    .startTurn('task')
    .step((s) => s.reply())
  instance.emitEvents(parent, child)
  parent.result().endStep().endTurn().startTurn().startStep().injectSkill('second').reply()
  parent.tool('send_message', { agent: 'child', message: 'more' })
  child.time = parent.time
  const source = { kind: 'agent-message', senderSessionId: parent.header.id }
  child.log('user/message', { content: [{ type: 'text', text: 'more' }], source })
  instance.emitEvents(parent, child.step((s) => s.reply()).endTurn())

  expect(getParentCallIds(instance, 'child')).toEqual(['delegation'])
  const requests = instance.spans.filter(
    ({ name, attributes }) => name.startsWith('chat') && attributes['gen_ai.conversation.id'] === 'child',
  )
  expect(requests.map(({ attributes }) => attributes['dsh.skill.active'])).toEqual(['first', 'first'])
})
