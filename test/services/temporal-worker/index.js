export { bundleWorkflowCode, DefaultLogger, NativeConnection, Runtime, Worker } from '@temporalio/worker';
export { historyToJSON } from '@temporalio/common/proto-utils';
