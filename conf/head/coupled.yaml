_target_: yolov3.models.CoupledHead
