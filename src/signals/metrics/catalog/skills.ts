import { SKILL_OUTCOMES, SKILL_TRIGGERS } from '../../../session/types.ts'
import { defineAdditiveGauge, defineCounter, defineGauge, defineHistogram, type Label } from '../definition.ts'
import { createOutcomeLabel, currency, project, session, skill } from './shared.ts'

// Has its own limit, separate from `skill`, so that a large skill library cannot exhaust the limit for invoked skills.
const offeredSkill: Label = { name: 'skill', limit: 1000 }
const trigger: Label = { name: 'trigger', values: SKILL_TRIGGERS }
const callStatus: Label = { name: 'status', values: ['running', 'no_result'] }

const SKILL_BUCKETS = [0.01, 0.1, 1, 5, 15, 60, 180, 600, 1800, 3600]

export const skills = {
  invocations: defineCounter(
    'dsh.skill.invocations',
    '{invocation}',
    'Skill invocations that have ended. A model-triggered one is completed once the skill has loaded.',
    [skill, trigger, createOutcomeLabel(...SKILL_OUTCOMES), project],
  ),
  turns: defineCounter('dsh.skill.turns', '{turn}', 'Turns that loaded a skill, by its version and how they ended.', [
    skill,
    { name: 'version', limit: 500 },
    createOutcomeLabel(...SKILL_OUTCOMES),
    project,
  ]),
  duration: defineHistogram(
    'dsh.skill.duration',
    "For the model, the time to load the skill; for a user, the time from injection to the turn's end.",
    [skill, trigger, project],
    SKILL_BUCKETS,
  ),
  tokens: defineCounter(
    'dsh.skill.tokens',
    '{token}',
    "Tokens from a skill's load to the turn's end, attributed to the skill loaded last. Input includes cached input.",
    [skill, { name: 'type', values: ['input', 'output'] }, project],
  ),
  cost: defineCounter('dsh.skill.cost', '', "Cost of the skill's tokens and searches.", [skill, currency, project]),
  unpricedTokens: defineCounter('dsh.skill.unpriced_tokens', '{token}', "The skill's tokens that have no price.", [
    skill,
    project,
  ]),
  unpricedSearches: defineCounter(
    'dsh.skill.unpriced_searches',
    '{search}',
    "The skill's search queries whose fee is unknown.",
    [skill, project],
  ),
  offered: defineGauge(
    'dsh.skill.offered',
    '',
    '1 for each skill that was offered in the latest turn of a working directory.',
    [offeredSkill, { name: 'invocable_by', values: ['model', 'user', 'both'] }, project],
  ),
  // Shares the label of `offered`, so that a skill that is within the limit there cannot appear unused.
  lastUsed: defineGauge('dsh.skill.last_used.timestamp', 's', 'When the skill was last invoked.', [
    offeredSkill,
    project,
  ]),
  running: defineAdditiveGauge(
    'dsh.skill.calls.running',
    '{call}',
    'Skill calls that have not ended. The status is no_result once the session has had no events for staleMs.',
    [callStatus, project],
  ),
  callElapsed: defineGauge('dsh.skill.call.elapsed', 's', 'Age of each skill call that has not ended.', [
    session,
    skill,
    trigger,
    callStatus,
    project,
  ]),
}
