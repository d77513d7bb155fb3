import { at, isList, objectAt } from '../../manifest/json.ts';
import type { KubeObject } from '../../manifest/manifest.ts';
import { conditionsOf } from '../conditions.ts';
import { generationAt, staleStatus } from '../generation.ts';
import { type Health, type HealthStatus, healthy, progressing } from '../health.ts';
import { conditionFindings, nestedFindings, summaryOf } from './condition-findings.ts';
import { hints, signsOfTrouble } from './hints.ts';
import { declaredPhase, guessedPhases } from './phase-findings.ts';
import type { Profile } from './profile.ts';

/** A pause explains whatever else is not True, so it outranks a fault. */
const PRECEDENCE: readonly HealthStatus[] = [
  'Suspended',
  'Degraded',
  'Unknown',
  'Missing',
  'Progressing',
  'Healthy',
];

/** The finding that decides. One that is advisory never hides one that holds the step. */
export function weigh(findings: readonly (Health | undefined)[]): Health | undefined {
  const rank = ({ status, final, advisory }: Health) => {
    if (final) return -1;
    return advisory ? PRECEDENCE.indexOf('Healthy') - 0.5 : PRECEDENCE.indexOf(status);
  };
  return findings.filter((finding) => finding !== undefined).toSorted((a, b) => rank(a) - rank(b))[0];
}

/** Any vendor's Gateway API policy. It is reported on only once a route leads to its target. */
export function policyAttachment(object: KubeObject): Health {
  return (
    weigh(nestedFindings(object, 'ancestors')) ?? { ...progressing('no gateway uses it yet'), advisory: true }
  );
}

function readStatus(object: KubeObject, profile: Profile): Health | undefined {
  const conditions = conditionsOf(object);
  const phases = profile.phase ? [declaredPhase(object, profile.phase)] : guessedPhases(object);
  const atWork = phases.some(({ status }) => status === 'Progressing');
  const own = profile.check?.(object);
  const summed = !profile.phase && (own ?? profile.ready ?? summaryOf(conditions));
  const stated = weigh([
    own,
    // A guess at a phase yields to whatever sums the object up, unless it is a failure.
    ...(summed ? phases.filter(({ status }) => status === 'Degraded') : phases),
    ...conditionFindings(object, conditions, profile, atWork),
    isList(at(object, 'status', 'ancestors')) ? policyAttachment(object) : undefined,
  ]);
  if (stated && stated.status !== 'Healthy') return stated;
  // A row that names the conditions or the phase has said what counts.
  const isDescribed = Boolean(profile.phase ?? profile.ready ?? own);
  const isFirm =
    isDescribed || /^(Ready|Available|Healthy|Succeeded|Programmed)$/.test(summaryOf(conditions) ?? '');
  const found = weigh([stated ?? weigh(hints(object)), ...signsOfTrouble(object, isFirm)]);
  return found?.status === 'Healthy' && !isFirm ? { ...found, guessed: true } : found;
}

function current(object: KubeObject, health: Health | undefined): Health | undefined {
  const stale = staleStatus(object);
  if (!stale) return health;
  // Some controllers advance `observedGeneration` only on success, and say meanwhile why there is none.
  const generation = generationAt(object, 'metadata', 'generation');
  const seen = conditionsOf(object).some(({ observedGeneration }) => observedGeneration === generation);
  return seen && health && health.status !== 'Healthy'
    ? { status: health.status, message: health.message }
    : stale;
}

/** A kind that no row describes. Null if nothing in its status speaks of health. */
export function genericHealth(object: KubeObject): Health | null {
  const observed = generationAt(object, 'status', 'observedGeneration') !== undefined;
  const seen = observed
    ? { ...healthy('the controller has seen it and reports no fault'), guessed: true }
    : null;
  return current(object, readStatus(object, {})) ?? seen;
}

export function profiledHealth(object: KubeObject, profile: Profile): Health {
  const untouched = at(object, 'status', 'observedGeneration') === -1;
  const first = profile.first?.(object);
  // A suspended controller does not look at the object, and one that never looks leaves its default of -1.
  const unattended = untouched || (first?.status === 'Suspended' && !first.awaitsPromotion);
  if (first) return unattended ? first : (staleStatus(object) ?? first);
  if (Object.keys(objectAt(object, 'status')).length === 0 || untouched) {
    const waiting = progressing('waiting for its controller to report a status');
    return profile.optionalStatus ? { ...waiting, advisory: true } : waiting;
  }
  // A status that this version cannot read is no reason to wait for ever.
  return (
    current(object, readStatus(object, profile)) ?? {
      ...healthy('its status reports no fault'),
      guessed: true,
    }
  );
}
