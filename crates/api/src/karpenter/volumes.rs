//! A class's block device mappings.

use tenon_model::provisioner::{Aws, BlockDevice, VolumeType};
use tenon_model::{Name, Quantity};

use super::fields::Fields;
use crate::InputError;

/// Takes `blockDeviceMappings`.
pub(super) fn read(fields: &mut Fields, aws: &mut Aws) -> Result<(), InputError> {
    for mapping in fields.list("blockDeviceMappings")? {
        add(device(mapping, aws)?, aws);
    }
    Ok(())
}

/// A data volume that differs from tenon's only in size becomes `volumeSize`.
pub(super) fn add(device: BlockDevice, aws: &mut Aws) {
    let (data_device, volume_size) = (aws.image_family.data_device(), device.volume_size.unwrap_or(aws.volume_size));
    let plain = Aws { image_family: aws.image_family, volume_size, ..Aws::default() };
    if device.device_name == data_device && plain.volumes(data_device, VolumeType::Gp3).contains(&device) {
        aws.volume_size = volume_size;
    } else {
        aws.block_devices.push(device);
    }
}

fn device(mut mapping: Fields, aws: &Aws) -> Result<BlockDevice, InputError> {
    let device_name: Name = mapping.require("deviceName")?;
    let holds_pod_data = mapping.take("rootVolume")? == Some(true) && device_name != aws.image_family.data_device();
    let mut ebs = mapping.child("ebs")?;
    let volume_size = ebs.take::<Quantity>("volumeSize")?;
    ebs.check("volumeSize", |probe| probe.aws.volume_size = volume_size.unwrap_or(probe.aws.volume_size))?;
    let device = BlockDevice {
        device_name,
        volume_size,
        volume_type: ebs.take("volumeType")?.unwrap_or_default(),
        iops: ebs.take("iops")?,
        throughput: ebs.take("throughput")?,
        kms_key_id: ebs.take("kmsKeyID")?,
        snapshot_id: ebs.take("snapshotID")?,
        initialization_rate: ebs.take("volumeInitializationRate")?,
        encrypted: ebs.take("encrypted")?.filter(|&is_encrypted: &bool| !is_encrypted),
        delete_on_termination: ebs.take("deleteOnTermination")?.filter(|&is_deleted: &bool| !is_deleted),
        holds_pod_data,
    };
    ebs.check_within("spec.aws.blockDevices[0]", |probe| {
        probe.aws = Aws { block_devices: vec![device.clone()], ..aws.clone() };
    })?;
    Ok(device)
}
