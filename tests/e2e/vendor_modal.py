"""A mock of Modal's gRPC API. It takes a real `modal deploy`, and runs what was deployed under
Modal's own container program. It builds no image."""

import asyncio
import contextlib
import shutil
import socket
import subprocess
import sys
import uuid

import cbor2
from google.protobuf.message_factory import GetMessageClass
from grpclib import GRPCError, Status
from grpclib.const import Cardinality, Handler
from grpclib.server import Server
from modal_proto import api_pb2 as api
from vendors import DEPLOY, EVALUATED, Vendor, container_environment, point_clients_at

RESULT = api.GenericResult
ENDINGS = {
    "times_out": RESULT(status=RESULT.GENERIC_STATUS_TIMEOUT, exception="hit its timeout of 1800s"),
    "raises": RESULT(status=RESULT.GENERIC_STATUS_FAILURE, exception="OSError('disk is full')"),
}
# The calls whose answers do not depend on the request.
FIXED = {
    "AppClientDisconnect": {},
    "AppCreate": {"app_id": "ap-1"},
    "AppGetByDeploymentName": {},
    "AppHeartbeat": {},
    "AppPublish": {"url": "http://127.0.0.1/", "deployed_at": 1},
    "ContainerHello": {},
    "EnvironmentGetOrCreate": {
        "environment_id": "en-1",
        "metadata": {"name": "main", "settings": {"image_builder_version": "2026.10"}},
    },
    "FunctionPrecreate": {"function_id": "fu-1", "handle_metadata": {}},
}


class MockModal(Vendor):
    address = "modal:H200"

    def __init__(self, project):
        super().__init__()
        self.project, self.container, self.function = project, None, None
        self.dockerfile, self.uploads, self.files, self.gpus = [], {}, {}, set()
        self.inputs, self.changed = asyncio.Queue(), asyncio.Condition()
        listener = socket.create_server(("127.0.0.1", 0))
        point_clients_at(project, f"http://127.0.0.1:{listener.getsockname()[1]}")
        self.wait(self.listen(listener))

    async def listen(self, listener):
        self.server = Server([self])
        await self.server.start(sock=listener)

    def __mapping__(self):
        service = api.DESCRIPTOR.services_by_name["ModalClient"]
        return {
            f"/{service.full_name}/{method.name}": self.handler(method)
            for method in service.methods
        }

    def handler(self, method):
        takes, gives = GetMessageClass(method.input_type), GetMessageClass(method.output_type)

        async def handle(stream):
            if stream.metadata.get("x-modal-token-secret", "right-key") != "right-key":
                raise GRPCError(Status.UNAUTHENTICATED, "Token secret is invalid")
            if method.name not in FIXED and not hasattr(self, method.name):
                raise GRPCError(Status.UNIMPLEMENTED, f"the mock has no {method.name}")
            request = await stream.recv_message()
            fields = FIXED.get(method.name)
            if fields is None:
                fields = await getattr(self, method.name)(request)
            await stream.send_message(gives(**fields or {}))

        return Handler(handle, Cardinality.UNARY_UNARY, takes, gives)

    def deploy(self):
        folder = shutil.copytree(DEPLOY, self.project.scratch / "deploy")
        (folder / "cordon-0-py3-none-any.whl").write_text("the wheel")
        command = ("-m", "modal", "deploy", "modal_app.py")
        run = self.project.cordon(*command, program=sys.executable, cwd=folder)
        assert run.code == 0, run
        self.start_container()

    def start_container(self):
        home = self.project.scratch / "container"
        home.mkdir()
        (home / "modal_app.py").write_bytes(self.files["/root/modal_app.py"])
        objects = [{"object_id": "fu-1", "function_handle_metadata": {}}]
        objects += [{"object_id": each.object_id} for each in self.function.object_dependencies]
        arguments = api.ContainerArguments(
            task_id="ta-1",
            app_id="ap-1",
            function_id="fu-1",
            function_def=self.function,
            app_layout={"objects": objects, "function_ids": {"evaluate": "fu-1"}},
        )
        (home / "arguments").write_bytes(arguments.SerializeToString())
        settings = {"MODAL_IS_REMOTE": "1", "MODAL_CONTAINER_ARGUMENTS_PATH": "arguments"}
        self.container = self.project.start(
            *("-m", "modal._container_entrypoint"),
            program=sys.executable,
            cwd=home,
            env=container_environment(self.project) | settings,
            stdout=None,
            stderr=subprocess.STDOUT,
        )

    async def stop_listening(self):
        self.server.close()
        await asyncio.sleep(0.01)

    def close(self):
        if self.container:
            self.wait(self.inputs.put({"kill_switch": True}))
            self.project.finish(self.container)
        self.wait(self.stop_listening())
        super().close()

    # Deploying.

    async def ImageGetOrCreate(self, request):
        self.dockerfile += request.image.dockerfile_commands
        return {"image_id": "im-1", "result": {"status": RESULT.GENERIC_STATUS_SUCCESS}}

    async def MountBatchedCheckExistence(self, request):
        return {"missing_sha256_hex_hashes": request.sha256_hex_hashes}

    async def MountPutFile(self, request):
        self.uploads[request.sha256_hex] = request.data
        return {"exists": True}

    async def MountGetOrCreate(self, request):
        self.files |= {file.filename: self.uploads[file.sha256_hex] for file in request.files}
        return {"mount_id": f"mo-{uuid.uuid4().hex}", "handle_metadata": {}}

    async def FunctionCreate(self, request):
        self.function = request.function
        return self.describe_function("function_data")

    def describe_function(self, key):
        data = {"ranked_functions": [{"function": self.function}]}
        return {"function_id": "fu-1", "handle_metadata": self.metadata(), key: data}

    def metadata(self):
        formats = self.function.supported_input_formats
        return {"function_name": "evaluate", "supported_input_formats": formats}

    # Calling.

    async def FunctionGet(self, request):
        if not self.function or (request.app_name, request.object_tag) != ("cordon", "evaluate"):
            raise GRPCError(Status.NOT_FOUND, f"App '{request.app_name}' not found")
        return self.describe_function("function")

    async def FunctionBindParams(self, request):
        self.gpus.add(request.function_options.resources.gpu_config.gpu_type)
        return {"bound_function_id": "fu-2", "handle_metadata": self.metadata()}

    async def BlobCreate(self, request):
        key = uuid.uuid4().hex
        return {"blob_ids": [key], "upload_urls": {"items": [self.link(key)]}}

    async def BlobGet(self, request):
        return {"download_url": self.link(request.blob_id, self.jobs.get(request.blob_id))}

    async def FunctionMap(self, request):
        sent = request.pipelined_inputs[0].input
        (text,), _ = cbor2.loads(sent.args or self.objects[sent.args_blob_id])
        job = self.new_job(text)
        if self.is_down(job, "submit"):
            raise GRPCError(Status.UNAVAILABLE, "try again")
        job.id = f"fc-{job.id}"
        self.jobs[job.id] = job
        if job.fault in ENDINGS:
            job.output = {"result": ENDINGS[job.fault]}
        elif job.fault in EVALUATED:
            item = {"input_id": job.id, "function_call_id": job.id, "input": sent}
            self.inputs.put_nowait(
                item | {"function_call_invocation_type": request.function_call_invocation_type}
            )
        return {"function_call_id": job.id, "pipelined_inputs": [{"input_id": job.id}]}

    async def FunctionGetOutputs(self, request):
        job = self.jobs[request.function_call_id]
        if self.is_down(job, "poll"):
            raise GRPCError(Status.UNAVAILABLE, "try again")
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(request.timeout), self.changed:
                await self.changed.wait_for(lambda: job.output)
        if job.output:
            return {"outputs": [job.output]}
        return {"num_unfinished_inputs": int(job.fault != "forgotten")}

    async def FunctionCallCancel(self, request):
        job = self.jobs[request.function_call_id]
        if job.fault == "stuck":
            raise GRPCError(Status.PERMISSION_DENIED, "not allowed to cancel")
        job.state = "canceled"

    # The container's side.

    async def ContainerHeartbeat(self, request):
        return {}

    async def FunctionGetInputs(self, request):
        return {"inputs": [await self.inputs.get()]}

    async def FunctionPutOutputs(self, request):
        for output in request.outputs:
            job, result = self.jobs[output.input_id], output.result
            if result.data_blob_id or job.fault in ("expires_once", "expires_always"):
                self.objects[job.id] = result.data or self.objects[result.data_blob_id]
                result.data_blob_id = job.id
            job.output = {"result": result, "data_format": output.data_format}
        async with self.changed:
            self.changed.notify_all()
