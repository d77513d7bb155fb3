import type { KubeObject } from '../manifest/manifest.ts';

/** Best to worst. */
export const HEALTH_STATUSES = [
  'Healthy',
  'Suspended',
  'Progressing',
  'Missing',
  'Degraded',
  'Unknown',
] as const;
export type HealthStatus = (typeof HEALTH_STATUSES)[number];

export interface Health {
  readonly status: HealthStatus;
  readonly message: string;
  /** Degraded for good (a failed Job, an exceeded progress deadline, an aborted rollout): waiting cannot help. */
  readonly final?: boolean;
  /** A canary that waits to be promoted. It stops the step's clock. */
  readonly awaitsPromotion?: boolean;
  /** True as a status, but no reason to hold a step: an autoscaler's metrics, a CronJob's past runs. */
  readonly advisory?: boolean;
  /** Healthy only by the look of its status: no rule for its kind says so, and no condition that sums it up. */
  readonly guessed?: boolean;
}

export interface HealthAssessor {
  /** Null for an object that has no health: no rule knows its kind, and it has no status to go by. */
  assess(object: KubeObject): Health | null;
  close(): void;
}

export type HealthRule = (object: KubeObject) => Health;

/** Keeps a hook in the cluster until its result is on record, so that result is read even during deletion. */
export const HOOK_FINALIZER = 'wavegate.io/hook';

export const healthy = (message: string): Health => ({ status: 'Healthy', message });
export const suspended = (message: string): Health => ({ status: 'Suspended', message });
export const progressing = (message: string): Health => ({ status: 'Progressing', message });
export const degraded = (message: string): Health => ({ status: 'Degraded', message });
export const failed = (message: string): Health => ({ status: 'Degraded', message, final: true });
export const unknown = (message: string): Health => ({ status: 'Unknown', message });

/** The worst of the statuses; Healthy if there are none. */
export function rollUp(statuses: Iterable<HealthStatus>): HealthStatus {
  let worst: HealthStatus = 'Healthy';
  for (const status of statuses) {
    if (HEALTH_STATUSES.indexOf(status) > HEALTH_STATUSES.indexOf(worst)) worst = status;
  }
  return worst;
}
